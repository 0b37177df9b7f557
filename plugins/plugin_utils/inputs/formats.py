"""Readers for Kubernetes' own small formats: names, labels, taints, versions, durations and credentials."""

import re
from dataclasses import dataclass, field
from typing import Any

import jinja2

from ...module_utils.errors import refuse
from .readers import mapping_of, matching, one_of, record, scalar_text, shown, text, trimmed, wrong_kind

_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_DNS_LABEL}(?:\.{_DNS_LABEL})*"
_WORD = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DURATION_PART = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?)(h|ms|m|s)")
_UNIT_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
_LONGEST_SECONDS = 200 * 365 * 86400  # within Go's time.Duration
_KUBELET_NAMESPACES = ("kubelet.kubernetes.io", "node.kubernetes.io")
_KUBELET_LABELS = frozenset(
    [f"kubernetes.io/{name}" for name in ("hostname", "arch", "os")]
    + [f"beta.kubernetes.io/{name}" for name in ("arch", "os", "instance-type")]
    + [f"{group}.kubernetes.io/{name}" for group in ("topology", "failure-domain.beta") for name in ("region", "zone")]
)

token = matching(
    r"[a-z0-9]{6}\.[a-z0-9]{16}", "6 and 16 lower-case letters or digits with a dot between", secret=True, base=trimmed
)
certificate_key = matching(r"[0-9a-fA-F]{64}", "64 hexadecimal digits", secret=True, base=trimmed)
label_key = matching(rf"(?=.{{1,317}}$)(?:{_SUBDOMAIN}/)?{_WORD}", "a Kubernetes label key, such as example.com/rack")
label_value = matching(f"(?:{_WORD})?", "at most 63 letters, digits, '-', '_' or '.'", base=scalar_text)
absolute_path = matching(
    r"(?:/(?!\.\.?(?:/|$))[^/\x00-\x1f\x7f]+)+", "an absolute path with no '.' or '..' in it and no '/' at its end"
)
# The name is also the value of the label kubernetes.io/hostname, so the API server refuses a longer one.
node_name = matching(
    rf"(?=.{{1,63}}$){_SUBDOMAIN}",
    "a node name of at most 63 letters, digits, '-' and '.', that starts and ends with a letter or digit",
    base=lambda value, path: trimmed(value, path).lower(),
)
labels = mapping_of(label_key, lambda value, path: "" if value is None else label_value(value, path))


def uses_instance_data(value: str) -> bool:
    return "{{" in value


def template(value: str, path: str) -> str:
    """Text that cloud-init is to render. A message of Jinja's could quote it, and it may be secret."""
    try:
        jinja2.Environment(extensions=["jinja2.ext.do"]).parse(value)
    except (jinja2.TemplateSyntaxError, RecursionError) as error:
        cause = f"asks for instance data, but line {getattr(error, 'lineno', 1)} is not valid Jinja"
        raise refuse(cause, "put a `{{`, `{%` or `{#` that is plain text inside {% raw %}", path) from None
    return value


def node_name_or_expression(value: Any, path: str) -> str:
    return template(value, path) if uses_instance_data(text(value, path)) else node_name(value, path)


def kubelet_may_set(label: str) -> bool:
    """Whether a kubelet starts with this key in --node-labels."""
    namespace = f".{label.rpartition('/')[0]}"
    reserved = namespace.endswith((".kubernetes.io", ".k8s.io"))
    return not reserved or label in _KUBELET_LABELS or namespace.endswith(tuple(f".{n}" for n in _KUBELET_NAMESPACES))


flag_name = matching(r"[A-Za-z0-9][-A-Za-z0-9_.]*", "the flag's name without leading dashes")


def kubelet_flag(value: Any, path: str) -> str:
    name = flag_name(value, path)
    if name != name.lower():
        dashed = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", "-", name).lower()
        fix = f"write the flag, probably {dashed}. A field that has no flag goes in a patch of kubeletconfiguration"
        raise refuse(f"{name} is not a kubelet flag, and the kubelet would not start", fix, path)
    return name


_flag_word = matching(
    r"(?:\{\{[^\n{}]*\}\}|[!#-&(-\[\]-~])*",
    "it without spaces, quotes or backslashes: the kubelet's command line is split and unquoted by systemd",
)


def flag_value(value: Any, path: str) -> str:
    word = _flag_word(value, path)
    return template(word, path) if uses_instance_data(word) else word


_taint_fields = record(
    {
        "key": label_key,
        "value": label_value,
        "effect": one_of("NoSchedule", "PreferNoSchedule", "NoExecute"),
        "timeAdded": matching(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[-+]\d\d:\d\d)", "an RFC 3339 time"),
    },
    required=("key", "effect"),
)


def taint_mapping(value: Any, path: str) -> dict[str, str]:
    return {key: entry for key, entry in _taint_fields(value, path).items() if entry}


def taint(value: Any, path: str) -> dict[str, str]:
    if isinstance(value, str):
        pair, colon, effect = value.rpartition(":")
        if not colon:
            raise refuse(f"{shown(value)} has no effect", "write key=value:Effect, such as gpu=true:NoSchedule", path)
        key, _, content = pair.partition("=")
        value = {"key": key, "value": content, "effect": effect}
    return taint_mapping(value, path)


def taint_text(entry: dict[str, str]) -> str:
    return f"{entry['key']}{'=' + entry['value'] if entry.get('value') else ''}:{entry['effect']}"


def seconds(value: Any, path: str) -> float:
    """A positive Go duration."""
    fix = "write a positive time with a unit of h, m or s, such as 90s or 1h30m"
    if not isinstance(value, str):
        raise wrong_kind(value, path, "a duration", fix)
    parts = _DURATION_PART.findall(value[:100])
    total = sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in parts)
    if "".join(map("".join, parts)) != value or not 0 < total < _LONGEST_SECONDS:
        raise refuse(f"{shown(value)} is not a usable duration", fix, path)
    return total


def whole_seconds(value: Any, path: str) -> int:
    return max(1, round(seconds(value, path)))


def duration(value: Any, path: str) -> str:
    seconds(value, path)
    return str(value)


@dataclass(frozen=True, order=True)
class Version:
    major: int
    minor: int
    text: str = field(default="", compare=False)

    @property
    def numbers(self) -> tuple[int, ...]:
        """With the patch release, where it has one."""
        return tuple(map(int, re.split("[-+]", str(self)[1:])[0].split(".")))

    def __str__(self) -> str:
        return self.text or f"v{self.major}.{self.minor}"


def version(value: Any, path: str) -> Version:
    """Versions compare by their minor release, as the skew policy does."""
    if isinstance(value, float):
        raise refuse(f"YAML read this as the number {value}, so 1.30 and 1.3 look alike", 'quote it: "1.34.3"', path)
    match = re.fullmatch(
        r"v?(([0-9]{1,3})\.([0-9]{1,3})(?:\.[0-9]{1,4})?(?:[-+][-+.0-9A-Za-z]{1,60})?)", trimmed(value, path)
    )
    if not match:
        raise refuse(f"{shown(value)} is not a version", "write it as v1.34.3", path)
    return Version(int(match[2]), int(match[3]), f"v{match[1]}")


def release(value: Any, path: str) -> Version:
    found = version(value, path)
    if len(found.numbers) < 3:
        raise refuse(f"{found} names no one release", f"give its patch release too, such as {found}.3", path)
    return found


def printed_version(output: str | None) -> Version:
    """The version in what a program prints of itself."""
    match = re.search(r"\bv[0-9]\S*", output or "")
    return version(match[0] if match else "", "")


def file_mode(value: Any, path: str) -> int:
    if isinstance(value, int):
        raise refuse("a bare number does not say whether octal was meant", 'quote it, such as "0644"', path)
    return int(matching(r"(?:0o?)?[0-7]{3,4}", 'an octal mode, such as "0644"')(value, path), 8)
