"""What the infrastructure providers' templates do."""

from dataclasses import replace

import pytest
import yaml
from ansible.errors import AnsibleFilterError
from ansible_collections.kubejoin.nodes.plugins.filter.from_cluster_api import from_cluster_api
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import JoinError
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.distributions.kubeadm import base_config
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.model import Role
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.planning import standalone

from tests import support
from tests.unit.planned import join_configuration, reader_of, user_data, written_files

TAINT = {"key": "t", "effect": "NoSchedule"}
INIT_FILE = "/run/kubeadm/kubeadm.yaml"


def document(kind, name="a", **spec):
    return {"apiVersion": "x.cluster.x-k8s.io/v1beta2", "kind": kind, "metadata": {"name": name}, "spec": spec}


def imported(**spec):
    return from_cluster_api(yaml.safe_dump(document("KubeadmConfig", **spec)))


def arguments(text):
    return {each["name"]: each["value"] for each in join_configuration(text)["nodeRegistration"]["kubeletExtraArgs"]}


def script(text):
    return written_files(text)["/var/lib/kubejoin/stage/join.sh"].decode()


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("cloud://'{{ v1.instance_id }}'", "cloud://{{ v1.instance_id }}"),
        ("cloud://'{{ ds['id'] }}'/'b'", "cloud://{{ ds['id'] }}/b"),
        ("{{ ds['id'] }}", "{{ ds['id'] }}"),
    ],
)
@pytest.mark.parametrize("as_list", [True, False])
def test_single_quotes_go_as_systemd_would_take_them_off(written, meant, as_list):
    given = [{"name": "provider-id", "value": written}] if as_list else {"provider-id": written}
    node = {"nodeRegistration": {"kubeletExtraArgs": given}}
    assert arguments(user_data(**imported(joinConfiguration=node, initConfiguration=node)))["provider-id"] == meant


@pytest.mark.parametrize("value", ["it's", "'a b'", '"a"', "'{{ ds['id'] }}"])
def test_other_quoting_is_refused(value):
    with pytest.raises(AnsibleFilterError, match="without spaces, quotes"):
        imported(joinConfiguration={"nodeRegistration": {"kubeletExtraArgs": {"provider-id": value}}})


def test_what_leaves_no_trace_on_a_node_is_left_out():
    assert imported(verbosity=10) == imported()
    assert imported(files=[{"path": "/dev/null", "content": "keeps the list"}]) == imported()


def test_a_key_that_was_left_blank_is_no_key():
    assert "ops" in user_data(**imported(users=[{"name": "ops", "sshAuthorizedKeys": [""]}]))


def advertising(address, kubelet, **more):
    node = {"nodeRegistration": {"kubeletExtraArgs": kubelet}}
    local = {"localAPIEndpoint": {"advertiseAddress": address, "bindPort": 6443}}
    settings = imported(joinConfiguration={**node, "controlPlane": local}, initConfiguration={**node, **local})
    return user_data("control_plane", **settings, **more, certificate_key=support.CERTIFICATE_KEY)


@pytest.mark.parametrize("kubelet", [{"cloud-provider": "external"}, {"cloud-provider": "external", "node-ip": "::"}])
def test_any_ipv6_address_is_found_at_boot_and_the_kubelet_is_left_alone(kubelet):
    text = advertising("::", kubelet)
    assert "kubejoin_ip_with to ::/0" in script(text) and "kubeadm_advertised=''" in script(text)
    assert join_configuration(text)["controlPlane"]["localAPIEndpoint"]["advertiseAddress"] != "::"
    assert arguments(text) == kubelet


def test_any_ipv6_address_gives_way_to_a_chosen_one():
    local = join_configuration(advertising("::", {}, node_ip="fd00::5"))["controlPlane"]["localAPIEndpoint"]
    assert local["advertiseAddress"] == "fd00::5"
    with pytest.raises(JoinError, match="asks for IPv6"):
        advertising("::", {"node-ip": "10.0.0.5"})


def test_any_ipv4_address_is_the_default():
    assert advertising("0.0.0.0", {}) == advertising("", {})


def test_a_control_plane_template_reads_as_a_control_plane():
    for kind, spec in {
        "KubeadmControlPlane": {"kubeadmConfigSpec": {"preKubeadmCommands": ["date"]}, "rollout": {}},
        "RKE2ControlPlane": {"preRKE2Commands": ["date"]},
    }.items():
        spec["machineTemplate"] = {"spec": {"taints": [TAINT]}}
        from_template = from_cluster_api(document(f"{kind}Template", template={"spec": spec}))
        assert from_template == from_cluster_api(document(kind, **spec)) and from_template["taints"] == [TAINT]


GUARDED = f"if [ -f {INIT_FILE} ]; then sed -i s/a/b/ {INIT_FILE}; fi"


def test_a_command_for_the_first_control_plane_alone_is_kept():
    assert imported(preKubeadmCommands=[GUARDED])["pre_commands"] == [GUARDED]


def test_a_founder_is_told_that_such_a_command_does_nothing():
    settings = support.declared(via="cloud-init", files=[{"path": "/a.sh", "content": GUARDED}])
    [host] = standalone.plan_input("", Role("control_plane"), settings, reader_of({})).selection.hosts
    assert not base_config.read_settings(host)[1]
    assert INIT_FILE in base_config.read_settings(replace(host, founds=True))[1][0]


@pytest.mark.parametrize(
    "spec",
    [
        {"preKubeadmCommands": [f"{GUARDED}; sed -i s/a/b/ /run/kubeadm/kubeadm-join-config.yaml"]},
        {"files": [{"path": "/a.sh", "content": "sed -i s/a/b/ /run/kubeadm/kubeadm-join-config.yaml"}]},
        {"format": "ignition", "files": [{"path": "/a.sh", "content": "sed -i s/a/b/ /etc/kubeadm.yml"}]},
    ],
)
def test_an_edit_of_the_join_file_is_refused(spec):
    with pytest.raises(AnsibleFilterError, match=r"\[(0|/a.sh)\]: edits Cluster API's own"):
        imported(**spec)


WORKER = document("KubeadmConfigTemplate", "w", template={"spec": {}})
CONTROL_PLANE = document("KubeadmControlPlaneTemplate", "cp", template={"spec": {}})


def reference(template):
    return {"kind": template["kind"], "name": template["metadata"]["name"]}


def patch(kind="KubeadmConfigTemplate", path="/spec/template/spec/users", **resources):
    selector = {"kind": kind, "matchResources": resources}
    return {"name": "p", "definitions": [{"selector": selector, "jsonPatches": [{"op": "add", "path": path}]}]}


def with_class(one_patch, old=False, **more):
    key = "ref" if old else "templateRef"

    def workers(name, template):
        bootstrap = {"bootstrap": {key: reference(template)}}
        return {"class": name, **({"template": bootstrap} if old else bootstrap), **more}

    other = document("KubeadmConfigTemplate", "other")
    classes = {
        "machineDeployments": [workers("small-worker", WORKER), workers("big", other)],
        "machinePools": [workers("pool", WORKER)],
    }
    spec = {"controlPlane": {key: reference(CONTROL_PLANE)}, "workers": classes, "patches": [one_patch]}
    return [document("ClusterClass", "c", **spec), WORKER, CONTROL_PLANE]


@pytest.mark.parametrize("old", [True, False])
@pytest.mark.parametrize(
    ("one_patch", "touched"),
    [
        (patch(machineDeploymentClass={"names": ["small-worker"]}), ["w"]),
        (patch(machineDeploymentClass={"names": ["*-worker"]}), ["w"]),
        (patch(machinePoolClass={"names": ["*"]}), ["w"]),
        (patch(machineDeploymentClass={"names": ["big", "pool"]}), []),
        (patch("CloudMachineTemplate", controlPlane=True, machineDeploymentClass={"names": ["*"]}), []),
        (patch(CONTROL_PLANE["kind"], "/spec/template/spec/kubeadmConfigSpec/files/-", controlPlane=True), ["cp"]),
        (patch(CONTROL_PLANE["kind"], "/spec/template/spec/machineTemplate/spec", controlPlane=True), ["cp"]),
        (patch(CONTROL_PLANE["kind"], "/spec/template/spec/rollout/strategy", controlPlane=True), []),
        ({"name": "p", "external": {"generatePatchesExtension": "e"}}, ["w", "cp"]),
        ({"name": "p", "external": {"validateTopologyExtension": "e"}}, []),
    ],
)
def test_patches_that_touch_the_template_are_refused_by_name(one_patch, touched, old):
    manifest = with_class(one_patch, old)
    for name in ("w", "cp"):
        if name in touched:
            with pytest.raises(AnsibleFilterError, match="the patch p of ClusterClass/c"):
                from_cluster_api(manifest, name)
        skipped = ["p"] if name in touched else None
        assert from_cluster_api(manifest, name, skip_patches=skipped) == from_cluster_api(manifest[1:], name)


def test_a_class_that_names_no_templates_may_mean_this_one():
    cluster_class = document("ClusterClass", patches=[patch(machineDeploymentClass={"names": ["any"]})])
    with pytest.raises(AnsibleFilterError, match="the patch p of"):
        from_cluster_api([cluster_class, WORKER])


def test_a_misspelt_patch_is_named():
    with pytest.raises(AnsibleFilterError, match="skip_patches: no ClusterClass in the manifest has a patch 'q'"):
        from_cluster_api(with_class(patch()), "w", skip_patches=["q"])


def test_workers_keep_the_taints_of_their_machines():
    def deployment(name, taints):
        machine = {"bootstrap": {"configRef": reference(WORKER)}, "taints": taints}
        return document("MachineDeployment", name, template={"spec": machine})

    tainted = deployment("a", [{**TAINT, "propagation": "Always"}])
    assert from_cluster_api([WORKER, tainted])["taints"] == [TAINT]
    assert from_cluster_api(with_class(patch(), taints=[TAINT]), "w")["taints"] == [TAINT]
    with pytest.raises(AnsibleFilterError, match="MachineDeployment/a, MachineDeployment/b"):
        from_cluster_api([WORKER, tainted, deployment("b", [])])


def test_a_node_without_a_name_takes_its_host_name_even_with_a_cloud_provider():
    def name_step(**registration):
        node = {"kubeletExtraArgs": {"cloud-provider": "external"}, **registration}
        text = script(user_data(**imported(joinConfiguration={"nodeRegistration": node})))
        return next(line for line in text.splitlines() if "'find the name'" in line)

    assert "uname -n" in name_step()
    assert "v1.region" in name_step(name="{{ v1.region }}")
    assert "v1.zone" in name_step(kubeletExtraArgs={"cloud-provider": "external", "hostname-override": "{{ v1.zone }}"})
