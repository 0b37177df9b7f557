"""Reading and validating an Ignition config. One that has been read is spec 3, with no null and nothing empty."""

from collections.abc import Iterator
from typing import Any

from ....module_utils.errors import Problem, collecting, raise_all, refuse
from ....module_utils.protocol import Json
from ...inputs import documents, readers
from ...inputs.readers import below
from . import data_url, rules, spec2
from .schema import CONFIG, NEWEST, ListOf, Object

# What Fedora CoreOS, Flatcar and OpenShift have all read for years. A boot image can be much older than its cluster.
BASELINE = 2
_VERSIONS = {f"3.{minor}.0": minor for minor in range(NEWEST + 1)}
_SCALARS: dict[type, readers.Reader[Any]] = {
    str: readers.text,
    bool: readers.strict_boolean,
    int: readers.integer(-(2**63), 2**63 - 1),
}


def minor_of(config: Json) -> int:
    return _VERSIONS[config["ignition"]["version"]]


def at_minor(config: Json, minor: int) -> Json:
    return {**config, "ignition": {**config.get("ignition", {}), "version": f"3.{minor}.0"}}


def read(source: Any, dropped: list[str] | None = None) -> Json:
    """From a mapping or text. A field that Ignition would drop is an error, unless `dropped` is there to list it."""
    given = readers.mapping(documents.load_one(source) if isinstance(source, str | bytes) else source, "")
    version = readers.mapping(given.get("ignition") or {}, "ignition").get("version")
    if version in spec2.VERSIONS:
        given, version = at_minor(spec2.translate(given), BASELINE), f"3.{BASELINE}.0"
    if not isinstance(version, str) or version not in _VERSIONS:
        fix = f"write one of 3.0.0 to 3.{NEWEST}.0, or 2.2.0; convert Butane with `butane` first"
        raise refuse("not a supported spec", fix, "ignition.version")
    config: Json = _Shape(_VERSIONS[version], dropped).read(CONFIG, given, "")
    validate(config)
    return config


class _Shape:
    def __init__(self, minor: int, dropped: list[str] | None) -> None:
        self._minor, self._dropped = minor, dropped

    def read(self, kind: type | Object | ListOf, value: Any, path: str) -> Any:
        if isinstance(kind, ListOf):
            return readers.list_of(lambda item, where: self.read(kind.item, item, where))(value, path)
        if not isinstance(kind, Object):
            return _SCALARS[kind](value, path)
        names = {name.lower(): name for name in kind.fields}
        found: Json = {}
        problems: list[Problem] = []
        for key, entry in readers.mapping(value, path).items():
            name, where = names.get(str(key).lower()), below(path, key)
            if _is_empty(entry):
                continue
            if name and kind.fields[name].since <= self._minor:
                with collecting(problems):
                    found[name] = self.read(kind.fields[name].kind, entry, where)
            elif self._dropped is not None:
                self._dropped.append(where)
            elif name:
                problems.append(Problem(f"needs spec 3.{kind.fields[name].since}.0", "raise ignition.version", where))
            else:
                problems.append(Problem("unknown field", readers.nearest(str(key), kind.fields), where))
        raise_all(problems)
        missing = (name for name, field in kind.fields.items() if field.required and not found.get(name))
        raise_all(Problem("missing", "add it", below(path, name)) for name in missing)
        return {name: found[name] for name in kind.fields if found.get(name, {}) != {}}


def _is_empty(value: Any) -> bool:
    # Configs written by Go programs are full of empty objects, which mean absent.
    return value is None or value == [] or (isinstance(value, dict) and all(map(_is_empty, value.values())))


def objects(entry: Json, kind: Object = CONFIG, path: str = "") -> Iterator[tuple[Object, Json, str]]:
    """Every object of a config, with its kind and path."""
    yield kind, entry, path
    for name, value in entry.items():
        inner = kind.fields[name].kind
        if isinstance(inner, Object):
            yield from objects(value, inner, below(path, name))
        elif isinstance(inner, ListOf) and isinstance(inner.item, Object):
            for index, item in enumerate(value):
                yield from objects(item, inner.item, f"{below(path, name)}[{index}]")


def lowest_minor(config: Json) -> int:
    """The lowest spec, from the baseline up, that holds what the config uses."""
    needs = [BASELINE]
    for kind, entry, _ in objects(config):
        needs += [rules.minor_for_values(kind.name, entry), *(kind.fields[name].since for name in entry)]
        # Only the newest spec applies these bits, but its author may have chosen one that older images read.
        needs.append(minor_of(config) if entry.get("mode", 0) > 0o777 else 0)
    return max(needs)


def validate(config: Json) -> None:
    problems: list[Problem] = []
    for kind, entry, path in objects(config):
        faults = [*rules.RULES.get(kind.name, lambda _: ())(entry), *_repeats(kind, entry)]
        if (needed := rules.minor_for_values(kind.name, entry)) > minor_of(config):
            problems.append(Problem(f"its value needs spec 3.{needed}.0", "raise ignition.version", path))
        problems += [Problem(cause, "correct it", below(path, field)) for field, cause in faults]
        if not faults and kind.name in ("resource", "reference") and data_url.is_inline(entry):
            with collecting(problems):
                data_url.content_of(entry, path)
    raise_all(problems)


def _repeats(kind: Object, entry: Json) -> rules.Faults:
    seen = set()
    for name, items in entry.items():
        inner = kind.fields[name].kind
        if isinstance(inner, ListOf) and inner.key:
            for index, item in enumerate(items):
                key = (inner.space or name, inner.key(item))
                if key in seen:
                    yield f"{name}[{index}]", "repeats an earlier entry"
                seen.add(key)
