"""Every kind of file that users bring: as people save it, damaged, and too large."""

import base64
import copy
import gzip
import json
import resource
import subprocess
import sys
from contextlib import suppress

import pytest
import yaml
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import JoinError
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.formats.ignition import data_url
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.inputs import documents, formats, network
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.openshift.go_template.evaluator import render
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import support
from tests.file_kinds import KINDS

STRUCTURED = sorted(set(KINDS) - {"pem"})
SAVED = {
    "BOM": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "no last newline": str.rstrip,
    "comments": lambda text: f"# ours\n\n{text}\n# end\n",
    "empty documents": lambda text: f"---\n---\n{text}\n---\n",
}
WRONG_VALUES = [None, "", "x", "{{", "\0", -1, 1.5, 10**30, True, [], [None], [[]], ["x"], [{}], {}, {"x": {}}, {1: 2}]


@pytest.mark.parametrize("kind", KINDS)
def test_as_people_save_it(kind):
    text, read = KINDS[kind]
    clean = read(text.encode())
    for way, save in SAVED.items():
        assert clean and read(save(text).encode()) == clean, way
    # What `>` writes in Windows PowerShell.
    try:
        assert read(text.encode("utf-16")) == clean
    except JoinError as error:
        assert "save the file as UTF-8" in str(error)


def places(value, path=()):
    inside = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, entry in inside:
        yield (*path, key)
        yield from places(entry, (*path, key))


@pytest.mark.parametrize("kind", STRUCTURED)
def test_any_value_in_any_place_gives_only_our_error(kind):
    text, read = KINDS[kind]
    sound, refusals = documents.load_all(text), 0
    for *parents, key in places(sound):
        for wrong in WRONG_VALUES:
            parent = damaged = copy.deepcopy(sound)
            for step in parents:
                parent = parent[step]
            parent[key] = wrong
            try:
                read(yaml.dump_all(damaged, Dumper=yaml.CSafeDumper, encoding="utf-8"))
            except JoinError:
                refusals += 1
    assert refusals


@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data())
def test_damaged_bytes_give_only_our_error(kind, data):
    text, read = KINDS[kind]
    start = data.draw(st.integers(0, len(text)))
    end = data.draw(st.integers(start, start + 20))
    tokens = st.sampled_from(
        [b"!!binary ", b"!!set ", b"&a ", b"*a", b"<<: ", b"? [", b"\\ud800", b"\n---\n", b"1e999"]
    )
    with suppress(JoinError):
        read(text.encode()[:start] + data.draw(st.binary(max_size=4) | tokens) + text.encode()[end:])


TEXT_PARSERS = {
    "template": (
        lambda text: render(text, {"a": [1], "m": {"k": "v"}}, {}),
        [
            "{{",
            "}}",
            "{{-",
            "-}}",
            "if",
            "else",
            "end",
            "range",
            "with",
            ".a",
            ".m.k",
            "$x",
            ":=",
            ",",
            "|",
            "(",
            ")",
            '"s"',
            "`",
            "'",
            "\\",
            "index",
            "len",
            "eq",
            "gt",
            "1",
            "-1",
            "/*",
            "*/",
            "nil",
        ],
    ),
    "data URL": (
        lambda text: data_url.decode(f"data:{text}", ""),
        [",", ";", "base64", "=", "%", "%4", "%41", "é", "QQ", "charset"],
    ),
    "endpoint": (
        lambda text: network.endpoint(text, ""),
        ["[", "]", ":", "::", "1", "99999", ".", "a", "/", "https://", "%", "@", "²", "-"],
    ),
    "network": (lambda text: network.cidrs(text, ""), ["10.0.0.0", "/", "8", "99", ",", "::", "%", "a"]),
    "taint": (lambda text: formats.taint(text, ""), ["a", "=", ":", "/", "NoSchedule", "é"]),
    "duration": (lambda text: formats.seconds(text, ""), ["1", "0", ".", "h", "m", "s", "-", "e", "٣"]),
    "version": (lambda text: formats.version(text, ""), ["v", "1", ".", "+", "-", "a", "٣"]),
}


@pytest.mark.parametrize("name", TEXT_PARSERS)
@settings(max_examples=150)
@given(data=st.data())
def test_any_text_gives_only_our_error(name, data):
    parse, words = TEXT_PARSERS[name]
    with suppress(JoinError):
        parse("".join(data.draw(st.lists(st.sampled_from([*words, " "]), max_size=12))))


def alias_bomb():
    return "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(12))


def gzip_bomb():
    packed = base64.b64encode(gzip.compress(bytes(2**20)) * 4096).decode()
    file = {"path": "/a", "contents": {"compression": "gzip", "source": f"data:;base64,{packed}"}}
    return json.dumps({"ignition": {"version": "3.2.0"}, "storage": {"files": [file]}})


@pytest.mark.parametrize(
    ("kind", "make", "message"),
    [
        ("pem", lambda: "-----BEGIN CERTIFICATE-----" * 2**21, "limit of 32 MiB"),
        ("join-configuration", lambda: "a: " + "x" * 2**25, "limit of 32 MiB"),
        ("cluster-api", alias_bomb, "through its aliases"),
        ("machine-configs", lambda: "a:\n" + "- " * 10**6, "limit of 64 levels"),
        ("ignition", lambda: "[" * 10**6, "limit of 64 levels"),
        ("ignition", gzip_bomb, "limit of 32 MiB"),
    ],
)
def test_past_a_limit_the_refusal_needs_little_memory_or_time(tmp_path, kind, make, message):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    (tmp_path / "file").write_text(make())
    command = [sys.executable, "-m", "tests.file_kinds", kind, tmp_path / "file"]
    variables = {"PYTHONPATH": f"{support.ROOT}:{support.ROOT}/collections"}
    done = subprocess.run(command, env=variables, preexec_fn=cap, capture_output=True, text=True)
    assert message in done.stderr and "Traceback" not in done.stderr


def calls_made(read, content):
    """A measure of work that does not depend on the machine."""
    count = 0

    def note(*_):
        nonlocal count
        count += 1

    sys.setprofile(note)
    try:
        read(content.encode())
    finally:
        sys.setprofile(None)
    return count


def many_files(count):
    files = [{"path": f"/etc/{n}/file", "contents": {"source": "data:,x"}} for n in range(count)]
    return json.dumps({"ignition": {"version": "3.2.0"}, "storage": {"files": files}})


def many_machine_configs(count):
    text = KINDS["machine-configs"][0]
    last = text.rpartition("---")[2]
    return text + "".join("---" + last.replace("motd", f"motd{n}") for n in range(count))


def many_settings(count):
    return json.dumps({"files": [{"path": f"/etc/{n}", "content": "x"} for n in range(count)]})


@pytest.mark.parametrize(
    ("kind", "make"), [("ignition", many_files), ("machine-configs", many_machine_configs), ("settings", many_settings)]
)
def test_ten_times_the_input_is_about_ten_times_the_work(kind, make):
    few, many = (calls_made(KINDS[kind][1], make(count)) for count in (30, 300))
    assert few < many < 12 * few
