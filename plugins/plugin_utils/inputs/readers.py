"""Small typed readers that compose into a schema.

A reader takes a value and the path that names it, and gives the checked value or raises with that path.
"""

import difflib
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ...module_utils.errors import JoinError, Problem, collecting, raise_all, refuse, scrub

type Reader[T] = Callable[[Any, str], T]

_KINDS = {bool: "true or false", int: "a number", float: "a number", str: "text", list: "a list", dict: "a mapping"}
_TRUTHS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def wrong_kind(value: Any, path: str, wanted: str, fix: str = "") -> JoinError:
    found = "nothing" if value is None else _KINDS.get(type(value), type(value).__name__)
    return refuse(f"expected {wanted}, found {found}", fix or f"write it as {wanted}", path)


def shown(value: str) -> str:
    # Scrubbed before it is cut, or a part of a secret would pass for harmless.
    safe = scrub(value[:10_000])
    return repr(safe if len(safe) <= 80 else f"{safe[:30]}...")


def nearest(name: str, known: Iterable[str]) -> str:
    """The fix for an unknown name."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name.lower()[:100], by_lower_case, n=1)
    if close:
        return f"remove it, or write {by_lower_case[close[0]]} if you meant that"
    return f"remove it; the known names are {', '.join(by_lower_case.values())}"


def anything(value: Any, path: str) -> Any:
    return value


def text(value: Any, path: str) -> str:
    if not isinstance(value, str):
        fix = "quote it, or end its template in `| string`" if isinstance(value, dict | list) else "quote it"
        raise wrong_kind(value, path, "text", "give it a value" if value is None else fix)
    try:
        value.encode()
    except UnicodeEncodeError:
        raise refuse("not valid Unicode text", "save the file that holds it as UTF-8", path) from None
    return value


def scalar_text(value: Any, path: str) -> str:
    """Text, or a value whose text is beyond doubt. A float's is not: 1.10 arrives as 1.1."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int) else text(value, path)


def matching(pattern: str, wanted: str, *, secret: bool = False, base: Reader[str] = text) -> Reader[str]:
    compiled = re.compile(pattern, re.ASCII)

    def read(value: Any, path: str) -> str:
        found = base(value, path)
        if not compiled.fullmatch(found):
            raise refuse(f"{'the value' if secret else shown(found)} is not valid", f"write {wanted}", path)
        return found

    return read


def trimmed(value: Any, path: str) -> str:
    return text(value, path).strip()


line = matching(r"[^\x00-\x1f\x7f]+", "one line of text", secret=True)


def strict_boolean(value: Any, path: str) -> bool:
    if not isinstance(value, bool):
        raise wrong_kind(value, path, "true or false")
    return value


def boolean(value: Any, path: str) -> bool:
    """Also the words that `-e` and INI inventories deliver as text."""
    return strict_boolean(_TRUTHS.get(str(value).lower(), value) if isinstance(value, str | int) else value, path)


def integer(low: int, high: int) -> Reader[int]:
    def read(value: Any, path: str) -> int:
        if type(value) is not int:
            raise wrong_kind(value, path, "a whole number without quotes")
        if not low <= value <= high:
            raise refuse("out of range", f"write a number from {low} to {high}", path)
        return value

    return read


def one_of(*choices: str, base: Reader[str] = text) -> Reader[str]:
    def read(value: Any, path: str) -> str:
        found = base(value, path)
        if found not in choices:
            raise refuse(f"{shown(found)} is not known", f"use one of {', '.join(choices)}", path)
        return found

    return read


def list_of[T](item: Reader[T]) -> Reader[list[T]]:
    def read(value: Any, path: str) -> list[T]:
        if not isinstance(value, list):
            raise wrong_kind(value, path, "a list")
        items: list[T] = []
        problems: list[Problem] = []
        for index, entry in enumerate(value):
            with collecting(problems):
                items.append(item(entry, f"{path}[{index}]"))
        raise_all(problems)
        return items

    return read


def comma_list_of[T](item: Reader[T]) -> Reader[list[T]]:
    """A list, or one comma-separated string as `-e` and INI inventories give it."""

    def read(value: Any, path: str) -> list[T]:
        parts = [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value
        return list_of(item)(parts, path)

    return read


def mapping(value: Any, path: str) -> dict[Any, Any]:
    if not isinstance(value, dict):
        fix = "write it as a mapping; with -e, give the whole argument as JSON" if isinstance(value, str) else ""
        raise wrong_kind(value, path, "a mapping", fix)
    return value


def below(path: str, key: object) -> str:
    return f"{path}.{key}" if path else str(key)


def mapping_of[T](key: Reader[str], item: Reader[T]) -> Reader[dict[str, T]]:
    def read(value: Any, path: str) -> dict[str, T]:
        items: dict[str, T] = {}
        problems: list[Problem] = []
        for name, entry in mapping(value, path).items():
            with collecting(problems):
                items[key(name, path)] = item(entry, below(path, name))
        raise_all(problems)
        return items

    return read


def record(fields: Mapping[str, Reader[Any]], required: Iterable[str] = ()) -> Reader[dict[str, Any]]:
    """A mapping with known keys, in the schema's order. A key left without a value counts as absent."""

    def read(value: Any, path: str) -> dict[str, Any]:
        given = mapping(value, path)
        problems = [Problem("unknown field", nearest(str(k), fields), below(path, k)) for k in given if k not in fields]
        problems += [Problem("missing", "add it", below(path, key)) for key in required if given.get(key) is None]
        found: dict[str, Any] = {}
        for key, reader in fields.items():
            if given.get(key) is not None:
                with collecting(problems):
                    found[key] = reader(given[key], below(path, key))
        raise_all(problems)
        return found

    return read


def built[T](make: Callable[..., T], reader: Reader[dict[str, Any]]) -> Reader[T]:
    return lambda value, path: make(**reader(value, path))
