"""User-data that a person can audit: how long it is, what it carries, and what `--diff` shows of it."""

import re
import subprocess

import pytest

from tests import samples, support
from tests.unit.planned import blockers, row, user_data, written_files
from tests.unit.world import World

SCRIPT = "/var/lib/kubejoin/stage/join.sh"
FAMILIES = ("debian", "rhel", "flatcar", "fedora-coreos")
RKE2 = {"kubernetes_version": "v1.34.3+rke2r1"}


def script(role="worker", **settings):
    return written_files(user_data(role, **settings))[SCRIPT].decode()


@pytest.mark.parametrize("settings", [{}, {"node_name": "w1"}, {"node_name": "w1", "node_ip": "10.0.0.5"}])
def test_a_plain_workers_script_is_short_and_explains_each_step(settings):
    lines = script(**settings).splitlines()
    steps = [number for number, line in enumerate(lines) if line.startswith("  kubejoin_step '")]
    assert len(lines) <= 130 and len(steps) > 5 and all(lines[number - 1].startswith("  # ") for number in steps)


@pytest.mark.parametrize(
    ("role", "settings"),
    [
        ("worker", {}),
        ("worker", {**samples.FURNISHED, "node_name_from": "metadata", "kubernetes_version": "v1.30.3"}),
        ("control_plane", {"certificate_key": support.CERTIFICATE_KEY, "node_name": "cp2"}),
        ("control_plane", {**RKE2, "prepare": True, "token": "a", "embed_lasting_secrets": True}),
        ("worker", {"prepare": True, "kubernetes_version": "v1.34.3+k3s1"}),
        *(
            ("worker", {"prepare": True, "os_family": each, "kubernetes_version": "v1.36.0"})
            for each in (None, *FAMILIES)
        ),
    ],
)
def test_a_script_defines_what_it_calls_and_no_more(role, settings):
    text = script(role, **settings)
    subprocess.run(["bash", "-n"], input=text.encode(), check=True)
    defined = set(re.findall(r"^(\w+)\(\) ", text, re.MULTILINE))
    code = re.sub(r"""(?<=kubejoin_fail )(?:"[^"]*"|'[^']*')|^\w+\(\) |^ *#.*""", "", text, flags=re.MULTILINE)
    words = set(re.findall(r"(?<![$\w{#])(?:kubejoin|kubeadm|prepare|rancher)_\w+\b(?![=+\[])", code))
    assigned = set(re.findall(r"\w+(?=\+?=)|(?<=-a )\w+", code))
    assert words - assigned - {"kubejoin_join_timeout"} == defined - assigned
    assert set(re.findall(r"\$\{?#?((?:kubejoin|kubeadm|prepare|rancher)\w*)", text)) <= assigned


@pytest.mark.parametrize("family", FAMILIES)
def test_only_the_named_systems_steps_are_carried(family):
    text = script(prepare=True, os_family=family)
    signs = {"debian": "apt-get", "rhel": "yum.repos.d", "flatcar": "CONTAINERD_CONFIG"}
    assert {name for name, sign in signs.items() if sign in text} == {family} & signs.keys()


@pytest.mark.parametrize("via", ["cloud-init", "ignition"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_whole_new_cluster_with_prepare_fits_aws(via, family):
    world = World({"cp2": {}}, {"w1": {}})
    world.consent = {"via": via, "os_family": family, "platform": "aws", "prepare": True, "create": "cp1"}
    world.consent |= {"endpoint": "api.example.com", "kubernetes_version": "v1.36.0", "embed_lasting_secrets": True}
    plan = world.plan()
    assert not blockers(plan)
    # With room for a user and a key.
    assert max(len(next(iter(each.payload.files.values()))) for each in plan.hosts) < 16_384 - 500


SECRETS = {
    "pre_commands": ["mysql -phush1\necho 'hush2'"],
    "boot_commands": ["login hush3"],
    "users": [{"name": "ops", "passwd": "$6$hush4"}],
    "files": [
        {"path": "/etc/open", "content": "colour = blue\napi_token = hush5\nurl = https://me:hush6@example.com\n"},
        {"path": "/etc/closed", "content": "hush7", "mode": "0600"},
        {"path": "/etc/shadow", "content": "a:hush:1\n", "append": True},
    ],
}
UNIT = {"name": "own.service", "contents": "[Service]\nEnvironment=A=hush\nExecStart=/bin/own -p hush \\\n  hush\n"}


@pytest.mark.parametrize(
    "settings",
    [
        {"via": "cloud-init", "cloud_config": {"chpasswd": {"users": [{"name": "a", "password": "hush8"}]}}},
        {"via": "cloud-init", "platform": "vsphere"},
        {"via": "cloud-init", "cloud_config": {"snap": {"commands": ["snap set a b=hush"]}}},
        {"via": "ignition", "ignition_config": {"ignition": {"version": "3.2.0"}, "systemd": {"units": [UNIT]}}},
        {"via": "ignition", "platform": "aws", "prepare": True, "os_family": "flatcar"},
    ],
)
def test_diff_shows_what_changes_and_no_secret(settings):
    own = {**SECRETS, **settings}
    world = World({"cp2": settings}, {"vm": own})
    world.diff_mode = True
    assert not world.run().is_stopped
    first, world.shown = "\n".join(world.shown), []
    assert all(
        each in first for each in ("+colour = blue", "+kubejoin_steps() {", "+ExecStart=/bin/bash", "/etc/closed")
    )
    key = re.search("certificateKey: (.*)", first)[1]
    assert "hush" not in first and key == "<hidden>" and not re.search(r"[a-z0-9]{6}\.[a-z0-9]{16}", first)

    own |= {"labels": {"rack": "r7"}, "pre_commands": ["mysql -phush9"]}
    world.run()
    changed = [line for line in "\n".join(world.shown).splitlines() if re.match("[-+]  ", line)]
    assert len([line for line in changed if "eval -- <hidden>" in line]) == 2
    assert "rack=r7" in str(changed) and len(changed) == 4 and row(world.plan(), "vm").action.value == "await boot"
