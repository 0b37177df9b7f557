"""The one error family, and the scrubbing that every message passes through."""

from __future__ import annotations

import re
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from .protocol import ProblemData

HIDDEN = "<hidden>"
_SECRET_SHAPES = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)"
    r"|(?<![A-Za-z0-9+/])(?=[a-z0-9+/]*[A-Z])(?=[A-Za-z+/]*[0-9])[A-Za-z0-9+/]{64,}=*"  # a key's body, or base64 of one
    r"|(?m:^[A-Za-z0-9+/=]{1,63}\r?\n)?-----END [A-Z ]*PRIVATE KEY-----"  # the tail of a key that was cut off
    r"|K10[0-9a-f]*::\S+"  # a token of RKE2 or k3s
    r"|(?<![a-z0-9])[a-z0-9]{6}\.[a-z0-9]{16}(?![a-z0-9])"  # a bootstrap token
    r"|(?<!sha256:)(?<![0-9a-fA-F])[0-9a-fA-F]{64}(?![0-9a-fA-F])",  # a certificate key, but not a CA pin
    re.DOTALL,
)
_TERMINAL_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def scrub(text: str) -> str:
    """Hide anything shaped like a secret, and whatever a host could use to drive the user's terminal."""
    return _TERMINAL_CONTROLS.sub("", _SECRET_SHAPES.sub(HIDDEN, text))


@dataclass(frozen=True)
class Problem:
    cause: str
    fix: str = ""
    setting: str = ""
    host: str = ""

    def __str__(self) -> str:
        text = ": ".join(part for part in (self.host, self.setting, self.cause) if part)
        if not self.fix:
            return scrub(text)
        separator = "\n" if "\n" in text else ". "
        return scrub(f"{text.rstrip('.')}{separator}Fix: {self.fix}.")

    def data(self) -> ProblemData:
        return ProblemData(cause=scrub(self.cause), fix=scrub(self.fix), setting=self.setting, host=self.host)


class JoinError(Exception):
    """One or more problems that the user can act on."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))

    def about(self, host: str) -> JoinError:
        return JoinError(*(replace(problem, host=host) for problem in self.problems))


class Unreachable(JoinError):
    """Nothing answers at a host's address. Where something does, and the login fails, the machine is not dead."""


class ConnectionLost(JoinError):
    """A call was cut off or has passed its deadline. What it asked for may still have happened."""


def problems_of(error: Exception) -> tuple[Problem, ...]:
    if isinstance(error, JoinError):
        return error.problems
    if isinstance(error, OSError):
        return (Problem(str(error), "check that the task runs as root and that the disk has room"),)
    if isinstance(error, MemoryError):
        return (Problem("out of memory", "give the run more, or fewer hosts with --limit"),)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return (Problem(f"unexpected {type(error).__name__} in {frame.name}: {error}", "report this as a bug"),)


def refuse(cause: str, fix: str = "", setting: str = "") -> JoinError:
    return JoinError(Problem(cause, fix, setting))


def raise_all(problems: Iterable[Problem]) -> None:
    found = tuple(problems)
    if found:
        raise JoinError(*found)


@contextmanager
def collecting(problems: list[Problem]) -> Iterator[None]:
    """Note a failure and go on, so that the user sees every problem in one run."""
    try:
        yield
    except JoinError as error:
        problems.extend(error.problems)


@contextmanager
def within(setting: str) -> Iterator[None]:
    """Say which setting or file the problems raised inside belong to."""
    try:
        yield
    except JoinError as error:
        placed = (replace(p, setting=": ".join(filter(None, (setting, p.setting)))) for p in error.problems)
        raise JoinError(*placed) from None
