"""Reading and writing YAML and JSON, within limits."""

import json
from collections import Counter
from collections.abc import Hashable
from typing import Any

import yaml

from ...module_utils.errors import JoinError, refuse

MAX_BYTES = 32 * 2**20
MAX_DEPTH = 64
MAX_VALUES = 1_000_000
UNLIMITED_WIDTH = 2**30


class _LastKeyWins(yaml.CSafeLoader):
    pass


class _Loader(_LastKeyWins):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != "tag:yaml.org,2002:merge":
                if key.value in seen:
                    raise refuse(f"repeated on line {key.start_mark.line + 1}", "keep one of the two", key.value)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# Kubernetes reads both as text.
for _tag in ("timestamp", "value"):
    _LastKeyWins.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: node.value)


class Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: Dumper, text: str) -> yaml.ScalarNode:
    # Go's parser takes more plain words for numbers and booleans than PyYAML's does: y, 1e3, 0o7.
    ambiguous = text[:1] in "+-.0123456789" or text in ("y", "Y", "n", "N")
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else '"' if ambiguous else None)


Dumper.add_representer(str, _represent_text)


def dump(value: Any, dumper: type[Dumper] = Dumper) -> str:
    """ASCII-only YAML, with no line folded."""
    text: str = yaml.dump(value, Dumper=dumper, sort_keys=False, width=UNLIMITED_WIDTH)
    return text


def too_large(limit: int = MAX_BYTES) -> JoinError:
    return refuse(f"larger than the limit of {limit // 2**20} MiB", "check that this is the right file")


def too_deep() -> JoinError:
    return refuse(f"nested deeper than the limit of {MAX_DEPTH} levels", "check that this is the right file")


def too_many_values() -> JoinError:
    return refuse(
        "holds more than the limit of a million values, or expands to more through its aliases",
        "check that this is the right file",
    )


def decode(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise refuse(f"not UTF-8 text (see byte {error.start})", "save the file as UTF-8") from None


def load_all(source: str | bytes, allow_repeats: bool = False) -> list[Any]:
    """Every document that is not empty. Messages give a line number and never its text, which may be secret."""
    if len(source) > MAX_BYTES:
        raise too_large()
    if (as_json := _as_json(source)) is not None:
        return [as_json]
    try:
        _check_extent(source)
        return [
            document
            for document in yaml.load_all(source, _LastKeyWins if allow_repeats else _Loader)
            if document is not None
        ]
    except yaml.MarkedYAMLError as error:
        line = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise refuse(f"not valid YAML{line}: {error.problem}", "correct it, and fill in any placeholders") from None
    except yaml.YAMLError, UnicodeError:
        raise refuse("not UTF-8 text, or it holds control characters", "save the file as UTF-8") from None
    except ValueError, LookupError, TypeError:
        raise refuse("not valid YAML: a value does not fit its type", "quote the value") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) != len(pairs):
        raise refuse("repeated", "keep one of the two", Counter(key for key, _ in pairs).most_common(1)[0][0])
    return found


def _as_json(source: str | bytes) -> Any:
    """None unless it is JSON. YAML 1.1 is no superset of JSON: it has no surrogate pairs."""
    try:
        found = json.loads(
            source.lstrip("\ufeff") if isinstance(source, str) else source, object_pairs_hook=_without_repeats
        )
    except RecursionError:
        raise too_deep() from None
    except ValueError:
        return None
    level, count = [found], 0
    for _ in range(MAX_DEPTH + 1):
        level = [
            inner
            for each in level
            if isinstance(each, dict | list)
            for inner in (each.values() if isinstance(each, dict) else each)
        ]
        count += len(level)
        if count > MAX_VALUES:
            raise too_many_values()
        if not level:
            return found
    raise too_deep()


def _check_extent(source: str | bytes) -> None:
    """Measure the text as it will be once aliases are expanded, before anything is built from it."""
    values = characters = 0
    anchors: dict[str | None, tuple[int, int, int]] = {}
    # For each open collection: its anchor, the counts at its start, and the height of its tallest child.
    opened: list[list[Any]] = []
    for event in yaml.parse(source, _Loader):
        height = 0
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append([event.anchor, values, characters, 0])
            anchors.pop(event.anchor, None)
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, characters_before, height = opened.pop()
            height += 1
            anchors[anchor] = (values - values_before, characters - characters_before, height)
        elif isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = (1, len(event.value), 0)
            values, characters = values + 1, characters + len(event.value)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise refuse(f"the alias *{event.anchor} names no finished value", "quote it if it is text")
            more_values, more_characters, height = anchors[event.anchor]
            values, characters = values + more_values, characters + more_characters
        if opened:
            opened[-1][3] = max(opened[-1][3], height)
        if len(opened) + height > MAX_DEPTH:
            raise too_deep()
        if values > MAX_VALUES or characters > MAX_BYTES:
            raise too_many_values()


def objects(found: Any) -> list[dict[str, Any]]:
    """Kubernetes objects, from documents that may be Lists."""
    flat: list[dict[str, Any]] = []
    for document in found if isinstance(found, list) else [found]:
        if not isinstance(document, dict):
            raise refuse(
                "holds a document that is no Kubernetes object", "give the YAML itself, not its path or a web page"
            )
        is_list = str(document.get("kind")).endswith("List") and "items" in document
        flat += objects(document["items"] or []) if is_list else [document]
    return flat


def load_one(source: str | bytes, allow_repeats: bool = False) -> Any:
    found = load_all(source, allow_repeats)
    if len(found) != 1:
        raise refuse(f"holds {len(found)} documents", "give exactly one")
    return found[0]
