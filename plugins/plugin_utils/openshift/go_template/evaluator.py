"""Running a parsed template, with Go's rules for truth, comparison and printing."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

from ...inputs.documents import MAX_BYTES, MAX_VALUES
from .parser import Action, Constant, Expression, Lookup, fault, parse


class Struct(ABC):
    """A Go struct: true even when empty, and with fields that a template may name."""

    @abstractmethod
    def field(self, name: str) -> Any:
        """Raises ValueError for a field that it does not have."""


def _same_kind(first: Any, second: Any) -> None:
    if type(first) is not type(second) or not isinstance(first, str | int):
        raise ValueError("these values cannot be compared")


def _equal(first: Any, other: Any, *more: Any) -> bool:
    for candidate in (other, *more):
        _same_kind(first, candidate)
        if first == candidate:
            return True
    return False


def _ordering(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def ordered(first: Any, second: Any) -> bool:
        _same_kind(first, second)
        if isinstance(first, bool):
            raise ValueError("true and false have no order")
        return compare(first, second)

    return ordered


def _index(collection: Any, key: Any) -> Any:
    if isinstance(collection, dict):
        return collection.get(key, "")
    if not isinstance(collection, list) or type(key) is not int or not 0 <= key < len(collection):
        raise ValueError("the index is out of range")
    return collection[key]


_BUILT_IN: dict[str, Callable[..., Any]] = {
    "eq": _equal,
    "ne": lambda first, second: not _equal(first, second),
    **{name: _ordering(getattr(operator, name)) for name in ("lt", "le", "gt", "ge")},
    "not": lambda value: not value,
    "len": lambda value: len(value.encode() if isinstance(value, str) else value),
    "index": _index,
}


def printed(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | bytes):
        return f"[{' '.join(map(printed, value))}]"
    if isinstance(value, Struct | dict):
        raise ValueError("a whole object cannot be printed")
    return "<no value>" if value is None else str(value)


class _Run:
    def __init__(self, functions: Mapping[str, Callable[..., Any]]) -> None:
        self._functions = functions
        self._steps = self._size = 0
        self.output: list[str] = []

    def block(self, nodes: list[str | Action], scope: Mapping[str, Any]) -> None:
        for node in nodes:
            if isinstance(node, str):
                self._write(node)
                continue
            self._steps += 1
            try:
                if self._steps > MAX_VALUES or self._size > MAX_BYTES:
                    raise ValueError("the output is past the size limit")
                self._action(node, self._value(node.expression, scope), scope)
            except ValueError as error:
                raise fault(node.line, str(error)) from None
            except TypeError, AttributeError:
                raise fault(node.line, "a function is given the wrong number or kind of arguments") from None

    def _write(self, text: str) -> None:
        self._size += len(text) + 1
        self.output.append(text)

    def _action(self, action: Action, value: Any, scope: Mapping[str, Any]) -> None:
        if action.kind == "print":
            self._write(printed(value))
        elif not value:
            self.block(action.otherwise, scope)
        elif action.kind == "if":
            self.block(action.body, scope)
        elif not isinstance(value, list | dict):
            raise ValueError("range needs a list or a map")
        else:
            for key, item in sorted(value.items()) if isinstance(value, dict) else enumerate(value):
                declared = dict(zip(reversed(action.variables), (item, key), strict=False))
                self.block(action.body, {**scope, **declared, ".": item})

    def _value(self, expression: Expression, scope: Mapping[str, Any]) -> Any:
        if isinstance(expression, Constant):
            return expression.value
        if isinstance(expression, Lookup):
            return _look_up(expression, scope)
        if expression.function not in ("and", "or"):
            return self._functions[expression.function](*(self._value(each, scope) for each in expression.arguments))
        if not expression.arguments:
            raise TypeError
        # They stop at the first operand that decides, which is how templates guard against nil.
        for argument in expression.arguments:
            value = self._value(argument, scope)
            if bool(value) == (expression.function == "or"):
                break
        return value


def _look_up(lookup: Lookup, scope: Mapping[str, Any]) -> Any:
    if lookup.variable not in scope:
        raise ValueError(f"{lookup.variable} is not declared")
    value = scope[lookup.variable]
    for name in lookup.fields:
        if not isinstance(value, Struct | dict):
            raise ValueError(f"the field {name} is asked of something that is absent, or is no object")
        value = value.field(name) if isinstance(value, Struct) else value.get(name)
    return value


def render(source: str, data: Any, functions: Mapping[str, Callable[..., Any]]) -> str:
    """A function says that it cannot answer by raising ValueError."""
    known = {**_BUILT_IN, **functions}
    run = _Run(known)
    run.block(parse(source, {*known, "and", "or"}), {".": data, "$": data})
    return "".join(run.output)
