"""What runs on a host, with its paths moved to a scratch folder."""

import fcntl

import pytest
from ansible_collections.kubejoin.nodes.plugins.module_utils import (
    identity,
    joining,
    kubelet_settings,
    layout,
    scripts,
    wiping,
)
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import JoinError


@pytest.fixture
def host(tmp_path, monkeypatch):
    for module in (joining, identity, scripts, wiping):
        for name in filter(str.isupper, vars(layout).keys() & vars(module).keys()):
            monkeypatch.setattr(module, name, str(tmp_path / name))
    monkeypatch.setattr(wiping, "_IN_HOMES", ())
    monkeypatch.setattr(wiping, "USERS_KUBECONFIGS", ())
    return tmp_path


def test_no_host_is_wiped_unless_it_is_as_the_plan_saw_it(host):
    places = {
        "kubelet_kubeconfig": str(host / "conf"),
        "kubelet_pair": [str(host / "pair")] * 2,
        "kubelet_settings": [],
    }
    lists = dict.fromkeys(("keys", "folders", "admin_kubeconfigs", "own_mounts", "programs", "kept", "searched"), ())
    planned = identity.fingerprint(places)

    def wipe(machine):
        job = {"layout": places, "machine": machine, "cluster": "", "node_uid": "", "ca_cert": "ca", "seconds": 5}
        wiping.wipe_host({**job, "wipe": {"stop": ":", "reset": f"touch {host}/wiped", **lists}})

    with open(scripts.LOCK, "w") as lock, pytest.raises(JoinError, match="another run is at work"):
        fcntl.flock(lock, fcntl.LOCK_EX)
        wipe(planned)
    with pytest.raises(JoinError, match="not the one that the plan saw"):
        wipe(planned | {"machine_id": "another"})
    (host / "RECORD").touch()
    with pytest.raises(JoinError, match="since the plan was made"):
        wipe(planned)
    assert not (host / "wiped").exists()
    wipe(identity.fingerprint(places))
    assert (host / "wiped").exists()


def join(host):
    job = {"files": [], "has_boot_commands": False, "keys": [], "seconds": 5, "ready_check": None}
    joining.join({**job, "cluster": "ours", "leftovers": [str(host / "kubelet.conf")]}, "/nonexistent")


def test_a_host_that_has_joined_since_the_plan_is_left_alone(host):
    (host / "SCRIPT").write_text(f"touch {host}/ran")
    (host / "kubelet.conf").touch()
    (host / "RECORD").write_text('{"format": 1, "cluster": "ours", "state": "joined"}')
    join(host)
    (host / "RECORD").write_text('{"format": 1, "cluster": "theirs", "state": "joined"}')
    with pytest.raises(JoinError, match="since the plan was made"):
        join(host)
    (host / "RECORD").unlink()
    with pytest.raises(JoinError, match="since the plan was made"):
        join(host)
    assert not (host / "ran").exists()


@pytest.mark.parametrize("files", [[], ["kubelet.conf", "CLAIM"]], ids=["reset by hand", "unfinished"])
def test_the_record_of_an_earlier_join_does_not_pass_for_this_one(host, files):
    (host / "SCRIPT").write_text(f"touch {host}/ran")
    (host / "RECORD").write_text('{"format": 1, "cluster": "ours", "state": "joined"}')
    for name in files:
        (host / name).touch()
    join(host)
    assert (host / "ran").exists()


def test_secrets_that_stay_on_a_host_are_reported(host):
    (host / "SCRIPT").write_text(f"ln -s {host} {scripts.STAGE}; exit 3")
    with pytest.raises(JoinError, match=r"(?s)failed with status 3.*may hold secrets"):
        join(host)


@pytest.mark.parametrize(
    "text",
    [
        'KUBELET_KUBEADM_ARGS="--cert-dir=/x --root-dir=/srv/kubelet"',
        "# --root-dir=/old\r\nKUBELET_EXTRA_ARGS=--root-dir /srv/kubelet/\r\n",
        "kubelet-arg:\n- root-dir=/srv/kubelet\n- other-root-dir=/other\n",
        "kubelet-arg: ['root-dir=/srv/kubelet', 'v=2']",
    ],
)
def test_a_moved_folder_is_found_however_it_is_written(tmp_path, text):
    (tmp_path / "settings").write_text(text)
    assert kubelet_settings.folders({"kubelet_settings": [f"{tmp_path}/*"]}, "root-dir") == ["/srv/kubelet"]
