"""Each filter, and each module and role that needs no cluster, on an input and on one ten times its size."""

import functools
import json
import shutil

from tests import openshift, support

from .measuring import at_most, in_turns, timed

_GROUP = "machineconfiguration.openshift.io"
_LINES = "setting = value\n" * 60


def _filter(folder, call, given):
    """The input is read from a file, as users' is."""
    (folder / "given").write_text(given if isinstance(given, str) else json.dumps(given))
    read = "lookup('file', 'given')" + " | from_json" * (not isinstance(given, str))
    return {"debug": {"msg": f"{{{{ {read} | kubejoin.nodes.{call} | length }}}}"}}


def _files(count):
    return [{"path": f"/etc/app/{number}", "content": _LINES} for number in range(count)]


def _ignition_files(count):
    return [openshift.file(each["path"], each["content"]) for each in _files(count)]


def _ignition(count):
    return {"ignition": {"version": "3.2.0"}, "storage": {"files": _ignition_files(count)}}


def _bootstrap(count):
    config = openshift.bootstrap()
    config["storage"]["files"] += _ignition_files(count)
    return config


def _addresses(folder, count):
    addresses = [[{"type": "InternalIP", "address": f"10.0.{n // 250}.{n % 250 + 1}"}] for n in range(count)]
    machines = [{"name": f"m{number}", "addresses": each} for number, each in enumerate(addresses)]
    return _filter(folder, "registration_addresses('internal-first')", machines)


def _join_configuration(folder, count):
    taints = [{"key": f"example.com/t{number}", "effect": "NoSchedule"} for number in range(count)]
    token = {"apiServerEndpoint": "api:6443", "token": support.TOKEN, "caCertHashes": [f"sha256:{'0' * 64}"]}
    document = {"apiVersion": "kubeadm.k8s.io/v1beta3", "kind": "JoinConfiguration"}
    document |= {"discovery": {"bootstrapToken": token}, "nodeRegistration": {"taints": taints}}
    return _filter(folder, "kubeadm_join_configuration('1.34')", json.dumps(document))


def _hashes(folder, count):
    return _filter(folder, "kubeadm_ca_cert_hashes", support.key_pair("ca").certificate * count)


def _user_data(folder, count):
    return _filter(folder, "user_data", support.declared(files=_files(count)))


def _cluster_api(folder, count):
    document = {"apiVersion": "bootstrap.cluster.x-k8s.io/v1beta2", "kind": "KubeadmConfigTemplate"}
    document |= {"metadata": {"name": "workers"}, "spec": {"template": {"spec": {"files": _files(count)}}}}
    return _filter(folder, "from_cluster_api", json.dumps(document))


def _merge(folder, count):
    return _filter(folder, "ignition_merge(lookup('file', 'given') | from_json)", _ignition(count))


def _load_balancers(folder, count):
    return _filter(folder, "ignition_load_balancers(['203.0.113.7'], ['10.0.0.2'])", _bootstrap(count))


def _user_data_module(_, count):
    return {"kubejoin.nodes.user_data": {"name": "vm", "settings": support.declared(files=_files(count))}}


def _machine_config(folder, count):
    shutil.copytree(support.ROOT / "docs/examples/machine-config", folder, dirs_exist_ok=True)
    for number, file in enumerate(_ignition_files(count)):
        metadata = {"name": f"60-{number}", "labels": {f"{_GROUP}/role": "worker"}}
        spec = {"config": {"ignition": {"version": "3.2.0"}, "storage": {"files": [file]}}}
        document = {"apiVersion": f"{_GROUP}/v1", "kind": "MachineConfig", "metadata": metadata, "spec": spec}
        support.write_json(folder / f"manifests/{number}.json", document)
    options = {"src": "manifests", "templates": "templates", "pull_secret": "pull-secret.yaml", "dest": "out"}
    return {"kubejoin.nodes.machine_config": options}


def _bootstrap_ignition(folder, count):
    support.write_json(openshift.install_directory(folder / "install") / "bootstrap.ign", _bootstrap(count))
    return {"kubejoin.nodes.bootstrap_ignition": {"path": "install", "private": ["10.0.0.2"]}}


def _worker_role(folder, count):
    hosts = {f"vm{number}": {} for number in range(count)}
    support.inventory(folder, {}, hosts, support.prefixed(support.declared(via="cloud-init")))
    return {"import_role": {"name": "kubejoin.nodes.worker"}}


def _control_plane_role(folder, count):
    settings = support.declared(via="cloud-init", certificate_key=support.CERTIFICATE_KEY)
    support.inventory(folder, {f"vm{number}": {} for number in range(count)}, {}, support.prefixed(settings))
    return {"import_role": {"name": "kubejoin.nodes.control_plane"}}


# Each writes its input and gives the task. The number is the size of the smaller input.
CASES = {
    "`registration_addresses`, machines": (_addresses, 100),
    "`kubeadm_join_configuration`, taints": (_join_configuration, 100),
    "`kubeadm_ca_cert_hashes`, certificates": (_hashes, 10),
    "The filter `user_data`, files": (_user_data, 100),
    "`from_cluster_api`, files": (_cluster_api, 100),
    "`ignition_merge`, files": (_merge, 200),
    "`ignition_load_balancers`, files": (_load_balancers, 200),
    "The module `user_data`, files": (_user_data_module, 100),
    "`machine_config`, MachineConfigs": (_machine_config, 50),
    "`bootstrap_ignition`, files": (_bootstrap_ignition, 200),
    "The role `worker`, first-boot hosts": (_worker_role, 20),
    "The role `control_plane`, first-boot hosts": (_control_plane_role, 3),
}


def _seconds(folder, prepare, count):
    shutil.rmtree(folder)
    folder.mkdir()
    support.inventory(folder, {}, {"localhost": {"ansible_connection": "local"}}, {})
    play = {"hosts": "all", "gather_facts": False, "tasks": [prepare(folder, count)]}
    words = ("-i", "inventory.yml", support.write_json(folder / "site.yml", [play]))
    return timed(lambda: support.ansible("ansible-playbook", *words, folder=folder).succeeded())


def tenfold(folder):
    for work, (prepare, count) in CASES.items():
        times = in_turns(*(functools.partial(_seconds, folder, prepare, size) for size in (10 * count, count)))
        yield at_most(10, f"{work}: {10 * count:,} against {count}", *times)
