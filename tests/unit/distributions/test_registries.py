import tomllib

import pytest
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import JoinError
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.planned import user_data, written_files

FOLDER = "/var/lib/kubejoin/stage/registries"


def written(registries):
    files = written_files(user_data(registries=registries, embed_lasting_secrets=True))
    return {path.removeprefix(FOLDER): tomllib.loads(text.decode()) for path, text in files.items() if FOLDER in path}


def test_mirrors_and_their_tls():
    mirrors = {
        "docker.io": {"endpoint": ["a.example/v2/hub/", "http://b.example:80"]},
        "*": {"endpoint": ["c.example"]},
    }
    tls = {"ca_file": "/ca", "cert_file": "/crt", "key_file": "/key"}
    found = written({"mirrors": mirrors, "configs": {"a.example": {"tls": tls}}})
    pulls, trust = {"capabilities": ["pull", "resolve"]}, {"ca": "/ca", "client": [["/crt", "/key"]]}
    assert list(found["/hosts/docker.io/hosts.toml"]["host"].items()) == [
        ("https://a.example/v2/hub", {**pulls, "override_path": True, **trust}),
        ("http://b.example:80", pulls),
    ]
    assert found["/hosts/_default/hosts.toml"] == {"host": {"https://c.example": pulls}}
    assert found["/hosts/a.example/hosts.toml"] == {**trust, "host": {"https://c.example": pulls}}


@given(st.text(st.characters(codec="utf-8")))
def test_any_password_stays_text(password):
    found = written({"configs": {"docker.io": {"auth": {"password": password}}}})["/passwords.toml"]
    assert found["plugins"]["@PLUGIN@"]["registry"]["configs"] == {
        "registry-1.docker.io": {"auth": {"password": password}}
    }


@pytest.mark.parametrize(
    ("registries", "message"),
    [
        ({"mirrors": {"a": {"rewrite": {"x": "y"}}}}, "mirrors.a.rewrite: only RKE2's"),
        ({"mirrors": {"../a": {}}}, "is not a registry"),
        ({"mirrors": {"a": {"endpoint": ["https://me:hush@b"]}}}, "is not a plain URL"),
        ({"configs": {"a": {"auth": {"password": "hush"}}}}, "kubejoin_embed_lasting_secrets"),
    ],
)
def test_refusals(registries, message):
    with pytest.raises(JoinError, match=message) as caught:
        user_data(registries=registries)
    assert "hush" not in str(caught.value)
