import base64
import gzip
import hashlib
import json

import pytest
from ansible.errors import AnsibleFilterError
from ansible_collections.kubejoin.nodes.plugins.filter.ignition_merge import ignition_merge
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import JoinError
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.formats.ignition import config, data_url, schema
from hypothesis import given
from hypothesis import strategies as st


def spec(version="3.5.0", **sections):
    return {"ignition": {"version": version}, **sections}


def with_file(version="3.5.0", **fields):
    return spec(version, storage={"files": [{"path": "/a", **fields}]})


def pruned(value):
    """Without Go's empty objects, and without the version, which upstream raises to its own."""
    if isinstance(value, list):
        return list(map(pruned, value))
    if not isinstance(value, dict):
        return value
    return {key: kept for key, entry in value.items() if (kept := pruned(entry)) != {} and key != "version"}


def test_upstreams_merges(corpus):
    vectors = json.loads((corpus / "ignition/expected/merge.json").read_text())
    assert len(vectors) == 13
    for vector in vectors:
        assert pruned(ignition_merge(vector["parent"], vector["child"])) == pruned(vector["result"]), vector["name"]


def test_upstreams_conversions_from_spec_2(corpus):
    for vector in json.loads((corpus / "ignition/expected/spec2-to-3.json").read_text()):
        if vector.get("rejected"):
            with pytest.raises(JoinError):
                config.read(vector["input"])
        else:
            assert pruned(config.read(vector["input"])) == pruned(vector["result"]), vector["name"]


def test_real_configs_are_read_whole(corpus):
    for path in corpus.glob("ignition/configs/*.ign"):
        assert pruned(config.read(path.read_bytes())) == pruned(json.loads(path.read_text())), path.name


@pytest.mark.parametrize("minor", range(7))
def test_our_fields_are_those_of_upstreams_schemas(corpus, minor):
    upstream = json.loads((corpus / f"ignition/schema/ignition-3.{minor}.json").read_text())

    def theirs(node, path):
        while "$ref" in node or "items" in node:
            reference, node = node.get("$ref"), node.get("items", upstream)
            for part in reference.split("/")[1:] if reference else ():
                node = node[part]
        found = {each for part in node.get("allOf", ()) for each in theirs(part, path)}
        for name, inner in node.get("properties", {}).items():
            found |= {f"{path}.{name}", *theirs(inner, f"{path}.{name}")}
        return found

    def ours(kind, path):
        kind = kind.item if isinstance(kind, schema.ListOf) else kind
        fields = {n: f for n, f in getattr(kind, "fields", {}).items() if f.since <= minor}
        return {each for n, f in fields.items() for each in (f"{path}.{n}", *ours(f.kind, f"{path}.{n}"))}

    assert ours(schema.CONFIG, "") == theirs(upstream, "")


def test_the_child_wins_and_the_newest_spec_stays():
    parent = with_file("3.0.0", mode=384, contents={"source": "data:,old"})
    merged = ignition_merge(parent, json.dumps(with_file("3.4.0", contents={"source": "data:,new"})), spec("3.1.0"))
    assert merged == with_file("3.4.0", mode=384, contents={"source": "data:,new"})
    with pytest.raises(AnsibleFilterError, match=r"child 1: storage.files\[0\].mode"):
        ignition_merge(parent, with_file(mode="0644"))


@pytest.mark.parametrize(
    ("given_config", "path"),
    [
        (spec("3.4"), "ignition.version"),
        (spec("3.7.0"), "ignition.version"),
        (spec("3.2.0", kernelArguments={"shouldExist": ["a"]}), "kernelArguments: needs spec 3.3.0"),
        (spec(storag={"files": [{}], "x": 1}), "write storage"),
        (with_file(path="//a"), "files[0].path"),
        (with_file(mode=4096), "files[0].mode"),
        (with_file(overwrite=True), "files[0].overwrite"),
        (with_file(user={"id": 0, "name": "a"}), "files[0].user.name"),
        (with_file(contents={"source": "ftp://a"}), "contents.source"),
        (with_file("3.1.0", contents={"source": "gs://a"}), "needs spec 3.2.0"),
        (with_file(contents={"source": "data:,a", "compression": "gzip"}), "not complete gzip"),
        (with_file(contents={"source": "data:,a", "verification": {"hash": "sha256-" + "0" * 64}}), "does not match"),
        (with_file(contents={"source": "data:,a", "httpHeaders": [{"name": "a"}]}), "httpHeaders"),
        (spec(storage={"files": [{"path": "/a"}], "links": [{"path": "/a", "target": "/b"}]}), "repeats"),
        (spec(storage={"files": [{"path": "/a/b"}], "links": [{"path": "/a", "target": "/b"}]}), "below a link"),
        (spec(passwd={"users": [{"name": "a", "sshAuthorizedKeys": ["k", "k"]}]}), "sshAuthorizedKeys[1]"),
        (spec(systemd={"units": [{"name": "a"}]}), "units[0].name"),
        (spec(systemd={"units": [{"name": "a.service", "contents": "[Unit]\nwords\n"}]}), "line 2"),
        (spec(storage={"filesystems": [{"device": "/dev/a", "format": "xfs", "label": "x" * 13}]}), "label"),
        (spec(storage={"disks": [{"device": "/dev/a", "partitions": [{"sizeMiB": 1}]}]}), "partitions[0].number"),
    ],
)
def test_validation_names_the_field(given_config, path):
    with pytest.raises(JoinError) as caught:
        config.read(given_config)
    assert path in str(caught.value)


@pytest.mark.parametrize(
    "url",
    ["data:,a+b%0A", "data:text/plain,a+b%0a", "data:;base64,YStiCg==", "data:text/plain;charset=utf8;base64,YStiCg=="],
)
def test_data_url_forms(url):
    assert data_url.decode(url, "") == b"a+b\n"


@pytest.mark.parametrize(
    "url",
    ["data:,a b", "data:,100%", "data:,é", "data:;base64,YQ", "data:; base64,YQ==", "data:foo/bar,a", "data:text,a"],
)
def test_data_urls_that_ignition_refuses(url):
    with pytest.raises(JoinError):
        data_url.decode(url, "")


@given(st.binary(), st.binary())
def test_an_edit_keeps_compression_and_refreshes_the_hash(old, new):
    source = "data:text/plain;base64," + base64.b64encode(gzip.compress(old)).decode()
    before = {
        "source": source,
        "compression": "gzip",
        "verification": {"hash": f"sha512-{hashlib.sha512(old).hexdigest()}"},
    }
    after = data_url.with_content(before, new)
    assert (data_url.content_of(before, ""), data_url.content_of(after, "")) == (old, new)
    assert gzip.decompress(base64.b64decode(after["source"].removeprefix("data:text/plain;base64,"))) == new
