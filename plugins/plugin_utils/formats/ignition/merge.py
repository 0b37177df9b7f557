"""Upstream's merge, exactly: the child wins field by field, and can delete nothing but an HTTP header."""

from typing import Any

from ....module_utils.protocol import Json
from .config import at_minor, minor_of
from .schema import CONFIG, HEADER, ListOf, Object


def merge(parent: Json, child: Json) -> Json:
    """Of two configs that have been read. Two valid ones can give an invalid one, so validate the result."""
    return at_minor(_merge_objects(CONFIG, parent, child), max(minor_of(parent), minor_of(child)))


def _merge_objects(kind: Object, parent: Json, child: Json) -> Json:
    merged = {}
    value: Any
    for name, field in kind.fields.items():
        if isinstance(field.kind, Object):
            value = _merge_objects(field.kind, parent.get(name, {}), child.get(name, {}))
        elif isinstance(field.kind, ListOf):
            value = _merge_lists(field.kind, parent.get(name, []), child.get(name, []), _keys_beside(kind, name, child))
        else:
            value = child.get(name, parent.get(name))
        if value not in (None, [], {}):
            merged[name] = value
    return merged


def _keys_beside(kind: Object, name: str, child: Json) -> set[Any]:
    """The child's keys in the other lists of this list's space: a link there takes the place of a file here."""
    lists = {key: field.kind for key, field in kind.fields.items() if isinstance(field.kind, ListOf)}
    siblings = [(key, each) for key, each in lists.items() if key != name and each.space == (lists[name].space or None)]
    return {each.key(item) for key, each in siblings if each.key for item in child.get(key, ())}


def _merge_lists(kind: ListOf, parent: list[Any], child: list[Any], evicted: set[Any]) -> list[Any]:
    if kind.key is None:
        return [*parent, *child]
    added = {kind.key(item): item for item in child}
    merged = []
    for item in parent:
        if kind.key(item) in added:
            override = added.pop(kind.key(item))
            if not isinstance(kind.item, Object):
                merged.append(override)
            elif kind.item is not HEADER or "value" in override:
                merged.append(_merge_objects(kind.item, item, override))
        elif kind.key(item) not in evicted:
            merged.append(item)
    return [*merged, *added.values()]
