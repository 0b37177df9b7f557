"""What both first-boot formats must have in common, and what each platform takes."""

import base64
import gzip
import io
import json
import random
import shlex
from urllib.parse import unquote_to_bytes

import pycdlib
import pytest
import yaml
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import JoinError
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.model import Role
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.planning import standalone
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.steps.issue_token import IssueToken
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.steps.label_pool import LabelPool
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.steps.revoke_tokens import RevokeTokens
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.steps.verify import Verify
from hypothesis import given
from hypothesis import strategies as st

from tests import samples, support
from tests.unit.planned import blockers, reader_of, row, steps, user_data, written_files
from tests.unit.world import World, node

SCRIPT = "/var/lib/kubejoin/stage/join.sh"
IGNITION = {"via": "ignition"}


def ignited_files(text):
    """Read without our own decoder."""

    def decode(url):
        header, _, data = url.partition(",")
        return base64.b64decode(data) if header.endswith("base64") else unquote_to_bytes(data)

    entries = json.loads(text)["storage"]["files"]
    return {entry["path"]: decode((entry.get("contents") or entry["append"][0])["source"]) for entry in entries}


def packed(content, **settings):
    raw = support.declared(via="cloud-init", files=[{"path": "/big", "src": "big"}]) | settings
    read = reader_of({"big": content})
    return standalone.plan(standalone.plan_input("vm", Role.WORKER, raw, read), read).hosts[0].payload


@pytest.mark.parametrize(("via", "read"), [("cloud-init", written_files), ("ignition", ignited_files)])
@given(
    content=st.binary() | st.text(" \t\n#-:a{}'\"").map(str.encode),
    command=st.text(st.characters(codec="utf-8", exclude_characters="\0")),
)
def test_content_and_commands_arrive_byte_for_byte(via, read, content, command):
    files = read(
        user_data("worker", {"f": content}, via=via, files=[{"path": "/f", "src": "f"}], post_commands=[command])
    )
    assert files["/f"] == content
    quoted = (
        files[SCRIPT].decode().partition("kubejoin_has_rebooted || eval -- ")[2].rpartition("\n  kubejoin_step done")[0]
    )
    assert shlex.split(quoted) == [command]


def test_ignition_says_the_same():
    text = user_data(**samples.FURNISHED, **IGNITION, node_name="vm")
    config, files = json.loads(text), ignited_files(text)
    assert config["ignition"] == {"version": "3.2.0"}
    assert config["passwd"]["users"][0]["name"] == "ops"
    assert (
        files["/etc/sudoers.d/kubejoin-ops"] == b"ops ALL=(ALL) NOPASSWD: ALL\n" and files["/etc/hostname"] == b"vm\n"
    )
    assert b"ntp.example.com" in files["/etc/chrony.conf"]
    assert config["storage"]["disks"] == [{"device": "/dev/sdb", "wipeTable": False, "partitions": [{"number": 1}]}]
    assert config["storage"]["filesystems"][0]["device"] == "/dev/sdb1"
    units = {unit["name"]: unit["contents"] for unit in config["systemd"]["units"]}
    assert "What=/dev/disk/by-label/data\n" in units[r"var-lib-my\x2ddata.mount"]
    assert support.TOKEN not in str(units) and "key: value" not in str(units)


def test_the_spec_rises_only_with_what_is_used():
    def version(**sections):
        return json.loads(user_data(**IGNITION, ignition_config={"ignition": {"version": "3.5.0"}, **sections}))[
            "ignition"
        ]

    assert version(passwd={"users": [{"name": "a"}]}) == {"version": "3.2.0"}
    assert version(kernelArguments={"shouldExist": ["a"]}) == {"version": "3.3.0"}
    assert version(storage={"directories": [{"path": "/a", "mode": 0o1777}]}) == {"version": "3.5.0"}
    assert '"3.2.0"' in user_data(**IGNITION, files=[{"path": "/a", "content": "", "mode": "2755"}])


def native(**sections):
    return {**IGNITION, "ignition_config": {"ignition": {"version": "3.2.0"}, **sections}}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({**IGNITION, "node_name": "{{ v1.local_hostname }}"}, "kubejoin_node_name: Ignition has no instance data"),
        ({**IGNITION, "users": [{"name": "a", "inactive": True}]}, "kubejoin_users[0].inactive"),
        ({**IGNITION, "disks": [{"device": "/dev/a", "layout": True, "table_type": "mbr"}]}, "table_type"),
        ({**IGNITION, "filesystems": [{"device": "/dev/a", "filesystem": "xfs", "partition": "auto"}]}, "partition"),
        ({**IGNITION, "mounts": [["ephemeral0", "/mnt"]]}, "kubejoin_mounts[0]: only cloud-init knows"),
        ({**IGNITION, "mounts": [["LABEL=var", "/var"]]}, "would hide /var/lib/kubejoin"),
        ({"mounts": [["LABEL=var", "/var/lib"]]}, "would hide /var/lib/kubejoin"),
        ({**IGNITION, "files": [{"path": "/usr/bin/a", "content": ""}]}, "read-only"),
        ({**IGNITION, "cloud_config": {"packages": ["a"]}}, "kubejoin_cloud_config: is for cloud-init"),
        (native(systemd={"units": [{"name": "kubejoin.service", "mask": True}]}), "kubejoin.service is also written"),
        (
            native(ignition={"version": "3.2.0", "config": {"replace": {"source": "https://a"}}}),
            "would discard the join",
        ),
        ({"pre_commands": [{"run": "${#a} {{ v1.region }}", "instance_data": True}]}, "line 1 is not valid Jinja"),
        ({"files": [{"path": "/a", "content": "\n{{.Id}}", "instance_data": True}]}, "line 2 is not valid Jinja"),
        ({"node_name": "{{ v1. }}"}, "not valid Jinja"),
        ({"kubelet_args": {"provider-id": "{{.Id}}"}}, "not valid Jinja"),
        ({"users": [{"name": "a", "sudo": "true"}]}, "is not a sudoers rule"),
        ({"kubejoin_labels": {}}, "leave the prefix out"),
        (native(ignition=None, variant="fcos"), "convert Butane"),
        (
            {"cloud_config": "version: 2\nethernets: {eth0: {}}"},
            "has no effect in user-data. Fix: move it to kubejoin_network",
        ),
        ({"cloud_config": {"network": {"version": 2}}}, "move it to kubejoin_network"),
        ({"cloud_config": "#!/bin/sh\ndate\n"}, "is a script. Fix: move its lines to kubejoin_pre_commands"),
        ({"cloud_config": {"variant": "fcos"}}, "use kubejoin_ignition_config"),
        ({"cloud_config": {"write-files": []}}, "write-files: unknown key. Fix: write write_files"),
        ({"cloud_config": "#cloud-config\nruncmd: [exit 0]"}, "kubejoin_cloud_config.runcmd[0]: ends in `exit`"),
        ({"cloud_config": {"runcmd": ["true; exit 0"]}}, "ends in `exit`"),
        ({"cloud_config": {"write_files": [{"path": "/a", "permissions": 644}]}}, "would get the mode 1204"),
        ({"post_commands": ["date\nexit\n"]}, "kubejoin_post_commands[0]: ends in `exit`"),
        ({**IGNITION, "platform": "vsphere", "node_name_from": "metadata"}, "Afterburn has no host name"),
        ({"cloud_config": {"cloud_final_modules": []}}, "could keep the join from running"),
        ({"cloud_config": {"write_files": [{"path": SCRIPT}]}}, "also written by the join"),
        ({"cloud_config": {"ntp": {"enabled": False}}, "ntp": {}}, "kubejoin_cloud_config.ntp.enabled: conflicts"),
        ({"cloud_config": "## template: jinja\n#cloud-config\n{}"}, "is a Jinja template"),
    ],
)
def test_what_cannot_work_is_refused_by_name(settings, message):
    with pytest.raises(JoinError) as caught:
        user_data(**settings)
    assert message in str(caught.value)


def test_native_cloud_config_adds_to_the_join():
    text = user_data(cloud_config="#cloud-config\npackages: [jq]\nruncmd: [date]\nbootcmd: ['true']\n")
    config = yaml.safe_load(text)
    assert (config["packages"], config["runcmd"][-1], config["bootcmd"][-1]) == (["jq"], ["bash", SCRIPT], "true")
    assert b"eval -- date" in written_files(text)[SCRIPT]


@pytest.mark.parametrize(
    ("platform", "limit", "unwrap"),
    [
        ("aws", 16_384, gzip.decompress),
        ("azure", 65_535, gzip.decompress),
        ("openstack", 49_149, gzip.decompress),
        ("hetzner", 32_768, None),
        ("gcp", 262_144, None),
        ("digitalocean", 65_536, None),
    ],
)
def test_a_platform_gets_the_plainest_form_that_fits(platform, limit, unwrap):
    assert packed(b"small", platform=platform).files == packed(b"small").files
    repetitive = packed(b"a" * limit, platform=platform).files["user-data"]
    entry = next(each for each in yaml.safe_load(repetitive)["write_files"] if each["path"] == "/big")
    assert len(repetitive) <= limit and gzip.decompress(base64.b64decode(entry["content"])) == b"a" * limit
    noise = random.Random(0).randbytes(limit)
    if unwrap:
        binary = packed(noise[: int(limit * 0.93) - 5000], platform=platform)
        assert len(binary.files["user-data"]) <= limit and unwrap(binary.files["user-data"]).startswith(
            b"#cloud-config"
        )
        assert binary == packed(noise[: int(limit * 0.93) - 5000], platform=platform) and "filebase64" in binary.note
    with pytest.raises(JoinError, match=r"largest parts before compression: /big \("):
        packed(noise, platform=platform)


def test_vsphere_is_always_encoded():
    payload = packed(b"", platform="vsphere", **IGNITION)
    assert gzip.decompress(base64.b64decode(payload.files["config.ign"])) == packed(b"", **IGNITION).files["config.ign"]
    assert "guestinfo.ignition.config.data.encoding to gzip+base64" in payload.note


def test_the_nocloud_disk(monkeypatch):
    files = packed(b"", platform="nocloud").files
    disk = pycdlib.PyCdlib()
    disk.open_fp(io.BytesIO(files["cidata.iso"]))
    assert disk.pvd.volume_identifier.strip() == b"cidata"
    for name in ("user-data", "meta-data"):
        with disk.open_file_from_iso(rr_path=f"/{name}") as stream:
            assert stream.read() == files[name]
    monkeypatch.setattr("time.time", lambda: 2_000_000_000)
    assert packed(b"", platform="nocloud").files == files


def test_a_pool_keeps_its_token_whoever_has_joined():
    pool = {"via": "cloud-init", "pool": True, "user_data_ttl": "720h", "wait_for_first_boot": True}
    world = World(workers={"pool": pool})
    first = row(world.apply(), "pool").payload
    assert b"local-hostname" not in first.files["meta-data"]
    world.nodes = [node(name, labels={"kubejoin.nodes/host": "pool"}) for name in ("pool", "b")]
    plan = world.plan()
    assert row(plan, "pool").payload == first and not steps(plan, Verify | RevokeTokens | IssueToken)
    assert [(entry["name"], entry["revoke"]) for entry in steps(plan, LabelPool)[0].nodes] == [("pool", []), ("b", [])]
    for change, message in (({"user_data_ttl": None}, "user_data_ttl"), ({"node_name": "a"}, "same for every machine")):
        assert message in blockers(World(workers={"pool": pool | change}).plan())


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"passwd": "hunter2"}, "not the password"), ({"ssh_authorized_keys": ["~/.ssh/id.pub"]}, "not its path")],
)
def test_a_login_that_could_not_work_is_refused(fields, message):
    with pytest.raises(JoinError, match=message) as refusal:
        user_data(users=[{"name": "ops", **fields}])
    assert "hunter2" not in str(refusal.value)


def test_a_pool_with_a_supplied_token_needs_no_lifetime():
    assert user_data(pool=True).startswith("#cloud-config")


def test_a_header_alone_is_an_empty_cloud_config_and_an_unknown_key_is_noted():
    assert user_data(cloud_config="\ufeff#cloud-config\r\n") == user_data()
    assert "repo_upgrade: not known to us" in packed(b"", cloud_config={"repo_upgrade": "none"}).note


def test_ignition_is_not_asked_for_a_group_that_it_cannot_see():
    user = {"name": "ops", "groups": "wheel,kvm,ours", "primary_group": "users"}
    text = user_data(**IGNITION, users=[user], files=[{"path": "/etc/a", "content": "", "owner": "root:dialout"}])
    assert json.loads(text)["passwd"] == {
        "users": [{"name": "ops", "groups": ["wheel", "ours"]}],
        "groups": [{"name": "ours"}],
    }
    assert "dialout" not in str([entry.get("group") for entry in json.loads(text)["storage"]["files"]])
    assert b"ops users --gid\nkubejoin_add_to_group ops kvm -aG" in ignited_files(text)["/var/lib/kubejoin/groups.sh"]


def test_ignition_on_vsphere_names_a_cloud_providers_node_without_afterburn():
    payload = packed(b"", **IGNITION, platform="vsphere", kubelet_args={"cloud-provider": "external"})
    assert b"NODE_NAME=vm;" in ignited_files(gzip.decompress(base64.b64decode(payload.files["config.ign"])))[SCRIPT]


@pytest.mark.parametrize(
    ("options", "point", "is_required"),
    [("defaults", "/data", True), ("nofail", "/data", False), ("nofail", "/var/lib/kubelet", True)],
)
def test_services_need_every_mount_but_one_that_the_user_calls_optional(options, point, is_required):
    script = written_files(user_data(mounts=[["LABEL=a", point, "ext4", options]]))[SCRIPT].decode()
    assert (f"kubejoin_require_mounts {point}" in script) == is_required
