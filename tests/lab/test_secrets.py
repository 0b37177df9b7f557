"""Every playbook and role, succeeding and failing, watched for secrets wherever they could end up."""

import base64
import shutil
import signal
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests import support
from tests.lab import secrets
from tests.lab.harness import image
from tests.lab.harness.clusters import JOIN
from tests.lab.harness.machines import until

# What any callback is given, uncensored by the default one.
JSON_CALLBACK = """
import json
from ansible.plugins.callback import CallbackBase

class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE = 2.0, "aggregate"

    def note(self, result, **more):
        with open("results.json", "a") as results:
            print(json.dumps([dict(result._result), result._task.args], default=str), file=results)

    v2_runner_on_ok = v2_runner_on_failed = v2_runner_on_skipped = v2_runner_item_on_ok = note
"""
SPILL = "grep -rh -A3 'token:\\|PRIVATE' /var/lib/kubejoin/stage | tail -n 9; echo '{''{ 6*7 }}'; false"
WHERE_THEY_BELONG = "--exclude-dir=pki --exclude-dir=etcd --exclude=join.log"


@contextmanager
def watching_processes(lab):
    seen, stop = set(), threading.Event()

    def watch():
        while not stop.wait(0.1):
            for network in (lab.switch, *(machine.id for machine in lab.machines.values())):
                for pid in image.run("ip", "netns", "pids", network).split():
                    with suppress(OSError):
                        seen.update(Path(f"/proc/{pid}/{part}").read_bytes() for part in ("cmdline", "environ"))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield seen
    finally:
        stop.set()
        watcher.join()


def test_no_secret_is_left_anywhere(lab, cluster, controller):
    machines = lab.boot(cp2=12, w1=21, w2=22)
    watch = "get secrets -n kube-system -w -o 'jsonpath={.data.token-secret}{\"\\n\"}'"
    cluster.admin.sh(f"systemd-run -u watch kubectl --kubeconfig /etc/kubernetes/admin.conf {watch}")
    folder = controller.folder
    (folder / "callbacks").mkdir()
    (folder / "callbacks/results.py").write_text(JSON_CALLBACK)
    variables = {
        "ANSIBLE_CALLBACK_PLUGINS": "callbacks",
        "ANSIBLE_CACHE_PLUGIN": "jsonfile",
        "ANSIBLE_CACHE_PLUGIN_CONNECTION": "facts",
        "ANSIBLE_LOG_PATH": "ansible.log",
        "ANSIBLE_PIPELINING": "0",
    }
    controller.inventory({"cp1": {}, "cp2": {}}, {"w1": {}, "w2": {}})
    failing = ("-e", f"@{support.write_json(folder / 'failing.json', {'kubejoin_pre_commands': [SPILL]})}")
    runs = []

    def play(playbook, *arguments):
        runs.append(controller.play(playbook, "-vvvv", "--diff", *arguments, **variables))
        return runs[-1]

    def role(name, hosts):
        play = {"hosts": hosts, "gather_facts": False, "roles": [f"kubejoin.nodes.{name}"]}
        return support.write_json(folder / "site.yml", [play])

    join, remove = support.ROOT / "join-cluster.yml", support.ROOT / "remove-nodes.yml"
    with watching_processes(lab) as processes:
        for name, host in (("control_plane", "cp2"), ("worker", "w1")):
            # What a host sends back is never a template.
            play(role(name, host), *failing).failed_with("pre_commands[0]", "{{ 6*7 }}")
            play(role(name, host)).succeeded()
        play(join, *failing).failed_with("1 failed")
        play(join).succeeded()
        for playbook, host in ((remove, "cp2"), (role("remove", "w1"), "w1")):
            lab.machines[host].write(
                "/usr/local/bin/kubeadm", "#!/bin/sh\ncat /etc/kubernetes/pki/sa.key\nfalse", 0o755
            )
            play(playbook, "-e", f"kubejoin_remove={host}").failed_with("the step 'reset' failed")
            lab.machines[host].path("/usr/local/bin/kubeadm").unlink()
            play(playbook, "-e", f"kubejoin_remove={host}").succeeded()

    encoded = set(cluster.admin.sh("systemctl stop watch; journalctl -u watch -o cat _COMM=kubectl").split())
    tokens = [base64.b64decode(each).decode() for each in encoded]
    hidden = [*tokens, *secrets.private_keys(cluster.admin)]
    assert len(tokens) == 6 and not cluster.secrets()
    assert (folder / "results.json").exists() and list(folder.glob("facts/*"))
    on_controller = [path.read_text(errors="replace") for path in folder.rglob("*") if path.is_file()]
    for text in (*(run.output for run in runs), *(text for text in on_controller if "kubejoin_pre" not in text[:20])):
        secrets.assert_none_in(text.replace(SPILL, ""), hidden)

    spellings = [spelling for secret in hidden for spelling in secrets.spellings(secret)]
    assert any(b"kubeadm\0join" in line for line in processes)
    assert not [line for line in processes if any(spelling.encode() in line for spelling in spellings)]
    for machine in (cluster.admin, *machines):
        journal = machine.sh("journalctl -o cat | grep -v '^[A-Za-z0-9+/=]*$'")
        assert not [spelling for spelling in spellings if spelling in journal]
        search = f"grep -rlsF -D skip -f - {WHERE_THEY_BELONG} /etc /root /tmp /var/tmp /var/lib/kube* /var/log/pods"
        assert machine.sh(f"{search} || :", "\n".join(spellings)) == ""


def test_a_run_that_is_cut_off_leaves_no_token_past_its_lifetime(lab, cluster, controller):
    [worker] = lab.boot(w1=21)
    controller.inventory({"cp1": {}}, {"w1": {"pre_commands": ["touch /root/started; sleep 99"]}}, token_ttl="15s")
    with controller.start(JOIN) as run:
        run.await_state(worker.path("/root/started").exists, "the join to start")
        run.kill()
    assert len(cluster.tokens()) == 1
    until(lambda: not cluster.tokens() or time.sleep(1), "the cluster to delete the token")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL], ids=lambda number: number.name)
def test_a_killed_run_leaves_nothing_usable_on_the_controller(lab, cluster, controller, number):
    [joining] = lab.boot(cp2=12)
    folder, vault = controller.folder, ("--vault-password-file", "password")
    kubeconfig = cluster.admin.path("/etc/kubernetes/admin.conf").read_text()
    (folder / "admin.conf").write_text(kubeconfig)
    (folder / "password").write_text("password")
    shutil.copytree(cluster.admin.path("/etc/kubernetes/pki"), folder / "pki")
    files = ["admin.conf", *(path for path in folder.glob("pki/**/*") if path.is_file())]
    support.ansible("ansible-vault", "encrypt", *vault, *files, folder=folder).succeeded()
    (folder / "tmp").mkdir()
    hidden = [*secrets.private_keys(cluster.admin), kubeconfig[-200:-140]]

    for settings in ({}, {"kubeconfig": "admin.conf", "pki_dir": "pki"}):
        waiting = {"pre_commands": ["touch /root/started; while [ -e /root/started ]; do sleep 0.1; done; false"]}
        controller.inventory({"cp1": {}, "cp2": waiting}, {}, **settings)
        with controller.start(JOIN, *vault, ANSIBLE_PIPELINING="0", TMPDIR=str(folder / "tmp")) as run:
            run.await_state(joining.path("/root/started").exists, "the join to start")
            run.kill(number)
        joining.path("/root/started").unlink()
        for path in filter(Path.is_file, folder.rglob("*")):
            secrets.assert_none_in(path.read_text(errors="replace"), hidden)
        until(lambda: joining.succeeds("flock -n /var/lib/kubejoin/lock true"), "the join to end")
