import pytest
import yaml
from ansible.errors import AnsibleFilterError
from ansible_collections.kubejoin.nodes.plugins.filter.from_cluster_api import from_cluster_api
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import JoinError

from tests import samples, support
from tests.unit.planned import join_configuration, user_data


def manifest(name="a", version="v1beta1", kind="KubeadmConfig", **spec):
    header = {"apiVersion": f"bootstrap.cluster.x-k8s.io/{version}", "kind": kind}
    return yaml.safe_dump({**header, "metadata": {"name": name}, "spec": spec})


def test_both_api_versions_say_the_same():
    old = {"nodeRegistration": {"kubeletExtraArgs": {"v": "2"}}, "discovery": {"timeout": "90s"}}
    new = {
        "nodeRegistration": {"kubeletExtraArgs": [{"name": "v", "value": "2"}]},
        "timeouts": {"discoverySeconds": 90},
    }
    imported = from_cluster_api(manifest(joinConfiguration=old))
    assert imported == from_cluster_api(manifest(version="v1beta2", joinConfiguration={**new, "discovery": {}}))
    assert imported["distribution_config"][0]["timeouts"] == {"discovery": "90s"}


def test_fields_are_carried_over():
    text = manifest(
        files=[{"path": "/a", "permissions": "0600", "contentFrom": {"secret": {"name": "s", "key": "k"}}}],
        users=[{"name": "u", "lockPassword": False, "passwdFrom": {"secret": {"name": "own", "key": "k"}}}],
        diskSetup={"filesystems": [{"device": "d", "filesystem": "ext4", "replaceFS": "ntfs"}]},
        preKubeadmCommands=["echo {{ v1.region }}", "echo plain"],
    )
    text += "---\n{kind: Secret, metadata: {name: own}, data: {k: Kg==}}"
    assert from_cluster_api(text, secrets={"s": {"k": "{{ v1.region }}"}}) == {
        "via": "cloud-init",
        "files": [{"path": "/a", "content": "{{ v1.region }}", "mode": "0600", "instance_data": True}],
        "users": [{"name": "u", "lock_password": False, "passwd": "*"}],
        "filesystems": [{"device": "d", "filesystem": "ext4", "replace_fs": "ntfs"}],
        "pre_commands": [{"run": "echo {{ v1.region }}", "instance_data": True}, "echo plain"],
    }


def test_a_control_plane_keeps_its_role_taints_and_etcd_folder():
    taint, etcd = {"key": "t", "effect": "NoSchedule"}, {"local": {"dataDir": "/disk/etcd"}}
    machines, config = (
        {"spec": {"taints": [{**taint, "propagation": "Always"}]}},
        {"clusterConfiguration": {"etcd": etcd}},
    )
    imported = from_cluster_api(
        manifest(kind="KubeadmControlPlane", machineTemplate=machines, kubeadmConfigSpec=config)
    )
    with pytest.raises(JoinError, match="this host is a worker"):
        user_data(**imported)
    text = user_data("control_plane", **imported, certificate_key=support.CERTIFICATE_KEY)
    assert taint in join_configuration(text)["nodeRegistration"]["taints"] and "DirAvailable--disk-etcd" in text


def test_with_ignition_nothing_is_a_template_and_mounts_name_labels():
    imported = from_cluster_api(
        manifest(format="ignition", postKubeadmCommands=["{{.Id}}"], mounts=[["etcd", "/e", "a", "b"]])
    )
    assert imported == {
        "via": "ignition",
        "post_commands": ["{{.Id}}"],
        "mounts": [["LABEL=etcd", "/e", "auto", "a,b"]],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (manifest(verbosity="high"), "KubeadmConfig/a: verbosity: expected a whole number"),
        (manifest(somethingNew=1), "somethingNew: unknown field"),
        (manifest(files=[{"path": "/a", "contentFormat": "Template"}]), r"files\[0\].contentFormat"),
        (
            manifest(files=[{"path": "/a", "contentFrom": {"secret": {"name": "s", "key": "k"}}}]),
            "key k of the Secret s",
        ),
        (manifest(users=[{"name": "{{ v1.region }}"}]), r"users\[0\].name: uses instance data"),
        (
            manifest(joinConfiguration={"discovery": {"file": {"kubeConfigPath": "/a", "kubeConfig": {}}}}),
            "file.kubeConfig",
        ),
        (manifest(preKubeadmCommands=["sed -i s/a/b/ /run/kubeadm/kubeadm.yaml"]), "edits Cluster API's own"),
        (manifest(kind="KubeadmConfigTemplate", files=[]), "spec.files: unknown field"),
        (manifest(kind="RKE2ConfigTemplate", template={"files": []}), "spec.template.files: unknown field"),
        (manifest(kind="KubeadmControlPlane", kubeadmConfig={}), "write kubeadmConfigSpec"),
        (manifest(version="v1alpha3"), "apiVersion"),
        (f"{manifest()}---\n{manifest('b')}", "choose one of KubeadmConfig/a, KubeadmConfig/b"),
    ],
)
def test_what_cannot_be_carried_over_is_named(text, message):
    with pytest.raises(AnsibleFilterError, match=message):
        from_cluster_api(text)


def test_real_manifests_import_or_are_refused_by_field(corpus):
    refused = {name: outcome for name, (_, outcome) in samples.imported(corpus).items() if isinstance(outcome, str)}
    assert sorted(refused) == ["capi-aws-flatcar control_plane", "capi-aws-flatcar worker"]
    assert "ignition.containerLinuxConfig.additionalConfig" in refused["capi-aws-flatcar worker"]
