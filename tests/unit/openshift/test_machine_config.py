import base64
import gzip
import json
from pathlib import PurePosixPath

import pytest
import yaml
from ansible.errors import AnsibleFilterError
from ansible_collections.kubejoin.nodes.plugins.filter.ignition_load_balancers import ignition_load_balancers
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import JoinError
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.formats.ignition import data_url
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.openshift.machine_config import (
    manifests,
    naming,
    rendering,
    templates,
)
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.openshift.machine_config.template_data import RenderConfig
from hypothesis import given
from hypothesis import strategies as st

from tests import openshift

ROLE = manifests.ROLE


def machine_config(name, role="worker", file=None, **spec):
    if file:
        spec["config"] = {"ignition": {"version": "3.2.0"}, "storage": {"files": [{"path": "/a", **file}]}}
    metadata = {"name": name, "labels": {ROLE: role}}
    return {"apiVersion": manifests.API_VERSION, "kind": "MachineConfig", "metadata": metadata, "spec": spec}


def pool(selector, name="pool"):
    return manifests.Pool(name, "pool.yaml", {"spec": {"machineConfigSelector": selector}})


def roles(*names):
    return {"matchExpressions": [{"key": ROLE, "operator": "In", "values": list(names)}]}


def render(*configs, selector=None):
    found = manifests.read({"all.json": json.dumps({"kind": "List", "items": configs}).encode()})
    return rendering.render(pool(roles("worker", "infra") if selector is None else selector), found.configs, {})


@pytest.mark.parametrize("name", ["master", "worker", "infra"])
def test_upstreams_rendered_configs(corpus, name):
    vector = json.loads((corpus / f"openshift/expected/rendered-{name}.json").read_text())
    found = manifests.read({path: (corpus / "openshift" / path).read_bytes() for path in vector["inputs"]})
    rendered = rendering.render(
        pool(roles(*vector["roles"]), name), found.configs, {"spec": vector["controllerConfigSpec"]}
    )
    assert rendered.config["spec"] == vector["spec"]
    assert naming.go_yaml(rendered.config["spec"]) == vector["hashedText"]
    assert rendered.name == vector["name"]


def test_upstreams_yaml(corpus):
    for vector in json.loads((corpus / "openshift/expected/yaml-scalars.json").read_text()):
        assert naming.go_yaml(vector["value"]) == vector["text"]


@given(st.text(st.characters(codec="utf-8")) | st.text(" a\t\n\"'", min_size=90))
def test_the_hashed_text_is_yaml_of_the_same_value(text):
    assert yaml.load(naming.go_yaml({"a": text, "z": 1}), yaml.BaseLoader)["a"] == text


def test_every_real_manifest_is_read(corpus):
    paths = [path for path in corpus.glob("openshift/*/*") if path.parent.name != "expected"]
    found = manifests.read({str(path): path.read_bytes() for path in paths})
    assert (len(found.configs), len(found.pools), len(found.not_rendered), len(found.skipped)) == (14, 4, 5, 13)
    assert manifests.pull_secret(found.pull_secret[1]).startswith('{"auths":')


def test_the_rules_of_merging():
    rendered = render(
        machine_config("00-own", "infra", {"contents": {"source": "data:,infra"}}, kernelType="default"),
        machine_config("99-b", file={"contents": {"source": "data:,b"}}, kernelArguments=["x", "y"], osImageURL="mine"),
        machine_config("100-a", kernelArguments=["x"], fips=True, kernelType="realtime"),
        machine_config("other", "master", fips=False),
    )
    spec = rendered.config["spec"]
    assert (rendered.sources, rendered.winners) == (["100-a", "99-b", "00-own"], {"/a": "00-own"})
    assert (spec["kernelArguments"], spec["fips"], spec["kernelType"], spec["osImageURL"]) == (
        ["x", "x", "y"],
        True,
        "realtime",
        "mine",
    )
    assert [source["name"] for source in rendered.pool["status"]["configuration"]["source"]] == rendered.sources


def test_upstreams_faults_in_merging_are_not_repeated():
    packed = data_url.with_content({"compression": "gzip", "verification": {"hash": "sha256-"}}, b"old")

    def merged(*files):
        configs = (machine_config(f"{number}", file=file) for number, file in enumerate(files))
        return render(*configs).config["spec"]["config"]["storage"]["files"][0]

    assert data_url.content_of(merged({"contents": packed}, {"mode": 384})["contents"], "") == b"old"
    assert merged({"contents": packed}, {"contents": {"source": "data:,new"}})["contents"] == {
        "source": "data:,new",
        "verification": {},
    }
    assert "overwrite" not in merged({"mode": 384})
    with pytest.raises(JoinError, match=r"once merged: storage.files\[0\].user.name"):
        merged({"user": {"id": 0}}, {"user": {"name": "core"}})


@pytest.mark.parametrize(
    ("config", "selector", "message"),
    [
        (machine_config("a"), {}, "pool.yaml: pool pool: spec.machineConfigSelector: empty"),
        (machine_config("a"), roles("master"), "matches no MachineConfig"),
        (machine_config("a", kernelArgs=["a"]), None, "all.json: spec.kernelArgs: unknown field"),
        (machine_config("a", file={"mode": 644}), None, "write the mode in decimal"),
        (machine_config("a", kernelType="realtime", extensions=["kernel-devel"]), None, "does not go with"),
        ({"apiVersion": "v1"}, None, "all.json: kind"),
    ],
)
def test_errors_name_the_file(config, selector, message):
    with pytest.raises(JoinError, match=message):
        render(config, selector=selector)


def read(*objects):
    return manifests.read({f"{number}.json": json.dumps(each).encode() for number, each in enumerate(objects)})


def manifest(kind, name="img", api_version=manifests.API_VERSION, **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


IMAGE = f"registry.example:5000/os:latest@sha256:{'0' * 64}"
IMAGE_POOL = manifest("MachineConfigPool", machineConfigSelector=roles("img"))


def os_config(image=IMAGE, pool_name="img"):
    found = manifest("MachineOSConfig", machineConfigPool={"name": pool_name})
    found["metadata"]["annotations"] = {f"{manifests.GROUP}/pre-built-image": image}
    return found


def test_a_pre_built_image_is_enough_for_a_pool():
    found = read(os_config(), IMAGE_POOL)
    rendered = rendering.render(found.pools["img"], found.configs, {"spec": {"baseOSContainerImage": "base"}})
    assert (rendered.sources, found.not_rendered) == (["10-prebuiltimage-osimageurl-img"], [])
    assert rendered.config["spec"]["osImageURL"] == IMAGE
    assert rendered.config["metadata"]["annotations"] == {f"{manifests.GROUP}/os-image-url-overridden": "true"}


def test_an_image_that_the_cluster_is_to_build_is_listed():
    found = read(os_config(""), IMAGE_POOL)
    assert (found.configs, found.not_rendered) == ([], ["0.json: MachineOSConfig/img"])


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (os_config("registry.example/os:latest"), "0.json: .*pre-built-image: .*@sha256:"),
        (os_config(f"os@sha256:{'0' * 64}"), "0.json: .*pre-built-image: .*registry"),
        (os_config(pool_name="imgs"), "0.json: spec.machineConfigPool.name: .*'imgs'"),
    ],
)
def test_a_wrong_pre_built_image(config, message):
    with pytest.raises(JoinError, match=message):
        read(config, IMAGE_POOL)


def test_a_pool_takes_a_stream_or_an_image():
    streaming = manifest("MachineConfigPool", machineConfigSelector=roles("img"), osImageStream={"name": "rhel-10"})
    found = read(os_config(), streaming)
    with pytest.raises(JoinError, match=r"1\.json: pool img: spec\.osImageStream"):
        rendering.render(found.pools["img"], found.configs, {})


def test_an_extension_of_earlier_releases():
    assert render(machine_config("a", file={"mode": 384}, extensions=["wasm"])).config["spec"]["extensions"] == ["wasm"]


@pytest.mark.parametrize(
    ("api_version", "kind", "meant"),
    [
        ("machineconfigurations.openshift.io/v1", "ControllerConfig", f"apiVersion: {manifests.API_VERSION}"),
        ("machineconfig.openshift.io/v1", "MachineConfigPool", f"apiVersion: {manifests.API_VERSION}"),
        (manifests.GROUP, "MachineConfig", f"apiVersion: {manifests.API_VERSION}"),
        ("v1", "MachineOSConfig", f"apiVersion: {manifests.API_VERSION}"),
        (manifests.API_VERSION, "Machineconfig", "kind: MachineConfig\\."),
        (manifests.API_VERSION, "MachineConfigPools", "kind: MachineConfigPool\\."),
        ("config.openshift.io/v1", "ApiServer", "kind: APIServer"),
    ],
)
def test_a_near_miss_is_named(api_version, kind, meant):
    with pytest.raises(JoinError, match=f"0.json: .*{kind}.*{meant}"):
        read(manifest(kind, "cluster", api_version))


@pytest.mark.parametrize(
    ("api_version", "kind"),
    [
        (manifests.API_VERSION, "MachineConfigNode"),
        (manifests.API_VERSION, "MachineOSBuild"),
        ("operator.openshift.io/v1", "MachineConfiguration"),
        ("machine.openshift.io/v1beta1", "Machine"),
        ("pkg.crossplane.io/v1alpha1", "ControllerConfig"),
        ("config.openshift.io/v1", "APIServer"),
    ],
)
def test_a_real_kind_is_no_near_miss(api_version, kind):
    assert read(manifest(kind, api_version=api_version)).skipped == [f"0.json: {kind}/img"]


def test_an_edited_copy_of_a_built_in_pool_wins_in_either_order():
    built_in = manifest(
        "MachineConfigPool",
        "worker",
        machineConfigSelector={"matchLabels": {ROLE: "worker"}},
        nodeSelector={"matchLabels": {"node-role.kubernetes.io/worker": ""}},
    )
    built_in["metadata"]["labels"] = {f"{manifests.GROUP}/mco-built-in": ""}
    edited = {**built_in, "spec": {**built_in["spec"], "maxUnavailable": 3}}
    assert read(built_in, edited).pools["worker"].manifest == read(edited, built_in).pools["worker"].manifest == edited


def test_alibaba_cloud_has_a_layer():
    [config] = from_templates({"worker/00/alibabacloud/extensions/ipsec": "x"}, "AlibabaCloud")
    assert config.spec == {"extensions": ["ipsec"]}


def from_templates(tree, platform="VSphere"):
    spec = {"clusterDNSIP": "10.0.0.10", "infra": {"status": {"platformStatus": {"type": platform}}}}
    return templates.machine_configs(
        {PurePosixPath(path): text.encode() for path, text in tree.items()}, RenderConfig(spec, None, {})
    )


def test_layers():
    def says(word):
        return f"{{path: /repeated, path: /{word}, contents: {{inline: x}}}}"

    first, second = from_templates(
        {
            "common/vsphere/files/replaced": says("common"),
            "common/_base/files/deleted": says("deleted"),
            "common/_base/files/kept": says("kept"),
            "worker/00/_base/files/deeper/replaced.j2": says("role"),
            "worker/00/on-prem/files/deleted": "",
            "worker/00/on-prem/files/kept": "{{if .Proxy}}x{{end}}\n",
            "worker/00/aws/files/other": says("aws"),
            "worker/01/_base/extensions/ipsec": "x",
            "arbiter/00/_base/files/a": says("arbiter"),
        }
    )
    assert [file["path"] for file in first.ignition["storage"]["files"]] == ["/kept", "/role"]
    assert ("storage" in second.ignition, second.spec) == (False, {"extensions": ["ipsec"]})


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a", "\n{{.ClusterDNS}}", "worker/00/_base/files/a: line 2: there is no field ClusterDNS"),
        ("a", "{{.Proxy.HTTPProxy}}", "line 1: the field HTTPProxy is asked of something that is absent"),
        ("a", "{{.PullSecret}}", "needs the option pull_secret"),
        ("a.j2", "\n\n{{ clusterDNS }}", "a.j2: line 3: 'clusterDNS' is undefined"),
        ("a.j2", "{{ ''.__class__.__mro__ }}", "unsafe"),
    ],
)
def test_a_template_fails_with_its_file_and_line(name, text, message):
    with pytest.raises(JoinError, match=message):
        from_templates({f"worker/00/_base/files/{name}": text})


def test_load_balancers_keep_everything_else():
    original = {**openshift.bootstrap(), "novel": {"kept": True}}
    edited = ignition_load_balancers(json.dumps(original), ["203.0.113.7"], ["10.0.0.2", "FD00::2"])
    contents = edited["storage"]["files"][0].pop("contents")
    del original["storage"]["files"][0]["contents"]
    assert edited == original
    text = gzip.decompress(base64.b64decode(contents["source"].removeprefix("data:;base64,")))
    assert data_url.content_of(contents, "") == text
    status = yaml.safe_load(text)["status"]
    assert status["novel"] == "kept"
    assert status["platformStatus"]["gcp"]["cloudLoadBalancerConfig"]["clusterHosted"] == {
        "ingressLoadBalancerIPs": ["10.0.0.9"],
        "apiLoadBalancerIPs": ["203.0.113.7"],
        "apiIntLoadBalancerIPs": ["10.0.0.2", "fd00::2"],
    }


def holding(text):
    return {
        "ignition": {"version": "3.2.0"},
        "storage": {"files": [{"path": openshift.INFRASTRUCTURE, "contents": data_url.resource(text)}]},
    }


def test_real_infrastructure_manifests(corpus):
    for path in corpus.glob("openshift/infrastructure/*"):
        if "cluster-hosted" in path.name:
            edited = ignition_load_balancers(holding(path.read_bytes()), private=["10.0.0.2"])
            assert b"10.0.0.2" in data_url.content_of(edited["storage"]["files"][0]["contents"], "")
        else:
            with pytest.raises(AnsibleFilterError, match="not ClusterHosted"):
                ignition_load_balancers(holding(path.read_bytes()), private=["10.0.0.2"])


@pytest.mark.parametrize(
    ("config", "private", "message"),
    [
        ({"ignition": {"version": "3.2.0"}}, ["10.0.0.2"], "has no contents for /opt/openshift"),
        (openshift.bootstrap("PlatformDefault"), ["10.0.0.2"], "not ClusterHosted"),
        (openshift.bootstrap(), ["lb.example.com"], "not an IP address"),
        (openshift.bootstrap(), ["10.0.0.2"] * 2, "each once"),
        (openshift.bootstrap(), [f"10.0.0.{n}" for n in range(1, 18)], "at most 16"),
        (openshift.bootstrap(), [], "no address"),
    ],
)
def test_load_balancer_errors(config, private, message):
    with pytest.raises(AnsibleFilterError, match=message):
        ignition_load_balancers(config, private=private)
