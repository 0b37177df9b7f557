"""The part of Go's text/template that the machine-config-operator's templates use, parsed into a tree.

That is: trim markers, comments, `if`, `else if`, `else`, `range`, pipelines, parentheses, fields, variables that
`range` declares, and literals. Anything else is an error with its line.
"""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from ....module_utils.errors import JoinError, refuse
from ...inputs.documents import MAX_DEPTH

_SPACE = " \t\r\n"
_TOKEN = re.compile(
    r"""(?P<end>[ \t\r\n]-\}\}|\}\})
    | (?P<space>[ \t\r\n])
    | (?P<text>`[^`]*`|"(?:[^"\\\n]|\\.)*")
    | (?P<number>-?(?:0|[1-9][0-9]{0,17})(?![\w.]))
    | (?P<field>\$\w*(?:\.[A-Za-z_]\w*)*|(?:\.[A-Za-z_]\w*)+|\.(?![0-9]))
    | (?P<word>[A-Za-z_]\w*)
    | (?P<mark>:=|[(),|])""",
    re.VERBOSE | re.ASCII,
)
_COMMENT = re.compile(r"/\*.*?\*/([ \t\r\n]-)?\}\}", re.DOTALL)
_CONSTANTS = {"true": True, "false": False}


@dataclass(frozen=True)
class Constant:
    value: str | int | bool


@dataclass(frozen=True)
class Lookup:
    variable: str  # "." for the current value
    fields: tuple[str, ...]


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple[Expression, ...]


Expression = Constant | Lookup | Call


@dataclass
class Action:
    line: int
    kind: str  # "print", "if" or "range"
    expression: Expression
    variables: tuple[str, ...] = ()
    body: list[str | Action] = field(default_factory=list)
    otherwise: list[str | Action] = field(default_factory=list)


type Token = tuple[str, str]


def fault(line: int, cause: str) -> JoinError:
    return refuse(f"line {line}: {cause}", "correct it; a template named *.j2 is Jinja instead")


def _pieces(source: str) -> Iterator[str | tuple[int, list[Token]]]:
    """Text, and each action's line and tokens."""
    position, line, trim = 0, 1, False
    while (start := source.find("{{", position)) >= 0:
        text, inner = source[position:start], start + 2
        line += text.count("\n")
        if source[inner : inner + 1] == "-" and source[inner + 1 : inner + 2] in tuple(_SPACE):
            text, inner = text.rstrip(_SPACE), inner + 2
        yield text.lstrip(_SPACE) if trim else text
        if comment := _COMMENT.match(source, inner):
            position, trim = comment.end(), bool(comment[1])
        else:
            tokens, position, trim = _tokens(source, inner, line)
            yield line, tokens
        line += source.count("\n", start, position)
    yield source[position:].lstrip(_SPACE) if trim else source[position:]


def _tokens(source: str, position: int, line: int) -> tuple[list[Token], int, bool]:
    tokens: list[Token] = []
    joined = False
    while match := _TOKEN.match(source, position):
        kind, position = match.lastgroup or "", match.end()
        if kind == "end":
            return tokens, position, len(match[0]) > 2
        if joined and kind not in ("space", "mark"):
            break
        joined = kind not in ("space", "mark") or match[0] == ")"
        if kind != "space":
            tokens.append((kind, match[0]))
    raise fault(line, "the action is not closed, or uses syntax that is not supported")


class _Expressions:
    def __init__(self, tokens: list[Token], line: int, functions: Collection[str]) -> None:
        self._tokens, self._line, self._functions = tokens[::-1], line, functions

    def whole(self) -> Expression:
        expression = self._pipeline(0)
        if self._tokens:
            raise fault(self._line, f"unexpected {self._tokens[-1][1]}")
        return expression

    def _takes(self, mark: str) -> bool:
        return bool(self._tokens) and self._tokens[-1] == ("mark", mark) and bool(self._tokens.pop())

    def _pipeline(self, depth: int) -> Expression:
        expression = self._command((), depth)
        while self._takes("|"):
            depth += 1
            expression = self._command((expression,), depth)
        return expression

    def _command(self, piped: tuple[Expression, ...], depth: int) -> Expression:
        if depth > MAX_DEPTH:
            raise fault(self._line, "nested too deeply")
        names_function = bool(self._tokens) and self._tokens[-1][0] == "word"
        operands = []
        while self._tokens and (self._tokens[-1][0] != "mark" or self._tokens[-1][1] == "("):
            operands.append(self._operand(depth))
        if not operands:
            raise fault(self._line, "a value is missing")
        if names_function and isinstance(operands[0], Call):
            return Call(operands[0].function, (*operands[1:], *piped))
        if len(operands) > 1 or piped:
            raise fault(self._line, "arguments are given to something that is no function")
        return operands[0]

    def _operand(self, depth: int) -> Expression:
        kind, text = self._tokens.pop()
        if kind == "mark":
            inner = self._pipeline(depth + 1)
            if not self._takes(")"):
                raise fault(self._line, "a parenthesis is not closed")
            return inner
        if kind == "field":
            variable, *fields = text.split(".")
            return Lookup(variable or ".", tuple(filter(None, fields)))
        if kind == "word":
            if text not in self._functions and text not in _CONSTANTS:
                raise fault(self._line, f"{text} is not supported")
            return Constant(_CONSTANTS[text]) if text in _CONSTANTS else Call(text, ())
        if text[0] == "`":
            return Constant(text[1:-1].replace("\r", ""))
        try:
            return Constant(json.loads(text, strict=False))
        except ValueError:
            raise fault(self._line, "this escape in a string is not supported") from None


def _declared(tokens: list[Token], line: int) -> tuple[tuple[str, ...], list[Token]]:
    if ("mark", ":=") not in tokens:
        return (), tokens
    split = tokens.index(("mark", ":="))
    names = "".join(text for _, text in tokens[:split])
    if not re.fullmatch(r"\$\w+(,\$\w+)?", names):
        raise fault(line, "range declares one or two variables")
    return tuple(names.split(",")), tokens[split + 1 :]


def parse(source: str, functions: Collection[str]) -> list[str | Action]:
    root: list[str | Action] = []
    # Each open action with the list being filled, and whether an `else if` opened it, to share the outer one's `end`.
    opened: list[tuple[Action, list[str | Action], bool]] = []
    for piece in _pieces(source):
        current = opened[-1][1] if opened else root
        if isinstance(piece, str):
            current.append(piece)
            continue
        line, tokens = piece
        keyword = tokens[0][1] if tokens else ""
        chained = tokens[:2] == [("word", "else"), ("word", "if")] and bool(opened) and opened[-1][0].kind == "if"
        if keyword in ("else", "end"):
            if (
                not opened
                or (len(tokens) > 1 and not chained)
                or (keyword == "else" and current is not opened[-1][0].body)
            ):
                raise fault(line, f"unexpected {keyword}")
            action, _, shares_end = opened.pop()
            while keyword == "end" and shares_end:
                shares_end = opened.pop()[2]
            if keyword == "else":
                opened.append((action, current := action.otherwise, shares_end))
            if not chained:
                continue
            keyword, tokens = "if", tokens[1:]
        if keyword not in ("if", "range"):
            current.append(Action(line, "print", _Expressions(tokens, line, functions).whole()))
            continue
        variables, rest = _declared(tokens[1:], line) if keyword == "range" else ((), tokens[1:])
        current.append(action := Action(line, keyword, _Expressions(rest, line, functions).whole(), variables))
        opened.append((action, action.body, chained))
        if len(opened) > MAX_DEPTH:
            raise fault(line, "nested too deeply")
    if opened:
        raise fault(opened[-1][0].line, f"this {opened[-1][0].kind} has no end")
    return root
