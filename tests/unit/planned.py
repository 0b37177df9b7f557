"""Building the planner's inputs by hand."""

import base64
import random
from collections import defaultdict

import yaml
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import refuse
from ansible_collections.kubejoin.nodes.plugins.plugin_utils import tokens
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.distributions.kubeadm import observed
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.model import Role
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.planning import (
    finding,
    planner,
    questions,
    report,
    selection,
    standalone,
)
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.planning.plan import Situation

from tests import support

NOW = 1_900_000_000
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


def reader_of(files):
    def read(name):
        if name not in files:
            raise refuse(f"there is no file {name}")
        return files[name].encode() if isinstance(files[name], str) else files[name]

    return read


def user_data(role="worker", files_at_hand=(), **settings):
    return standalone.user_data(support.declared(**settings), Role(role), reader_of(dict(files_at_hand)))


def written_files(text):
    entries = yaml.safe_load(text)["write_files"]
    return {e["path"]: base64.b64decode(e["content"]) if "encoding" in e else e["content"].encode() for e in entries}


def preparation_parts(files):
    """The script's functions, and the step that checks the system, which every other step of a preparation needs."""
    functions, _, body = files["/var/lib/kubejoin/stage/join.sh"].decode().partition("\nkubejoin_begin\n")
    [check] = (line.partition("; ")[2] for line in body.splitlines() if "prepare_system" in line)
    return functions, check


def join_configuration(text):
    return yaml.safe_load(written_files(text)["/var/lib/kubejoin/stage/kubeadm-join.yaml"])


def node(name, ip="10.0.0.1", labels=(), ready=True, finished=False):
    addresses = [{"type": "InternalIP", "address": ip}]
    state = {"ready": ready, "not_ready_because": "it is off", "finished": finished}
    return {
        "name": name,
        "uid": f"uid of {name}",
        "labels": dict(labels),
        "taints": [],
        "addresses": addresses,
        **state,
    }


def facts(hostname, member=None, ip="10.0.0.50", **changes):
    """What the probe says of a prepared host. Its `reach` is filled in for the servers that it was asked to try."""
    identity = {"name": "", "ca_cert": "", "status": 0, "node": None}
    if member:
        ip = member["addresses"][0]["address"] if ip == "10.0.0.50" else ip
        identity = {
            "name": member["name"],
            "ca_cert": support.key_pair("ca").certificate,
            "status": 200,
            "node": member,
        }
    return {
        "hostname": hostname,
        "identity": identity | changes.pop("identity", {}),
        "claim": "",
        "leaving": {
            "keys": [],
            "obstacles": [],
            "fingerprint": {"hostname": hostname, "machine_id": "", "node_name": identity["name"], "last_step": 0},
            "other_names": [],
            "joined_as": "",
            "cluster": "",
            "wiped_node": "",
        }
        | changes.pop("leaving", {}),
        "addresses": [{"interface": "eth0", "address": ip}, {"interface": "eth1", "address": "192.168.1.50"}],
        "route_source": ip,
        "runtimes": ["/var/run/containerd/containerd.sock"],
        "leftovers": [],
        "paths": [],
        "folders": {},
        "machine": "x86_64",
        "system": "debian 13",
        "product_uuid": "",
        "ports": [22],
        "swap_now": False,
        "swap_at_boot": False,
        "forwarding": ["4", "6"],
        "modules": ["overlay", "br_netfilter"],
        "cgroup_v1": False,
        "selinux": False,
        "firewall": "",
        "no_proxy": [],
        "runtime": {"name": "containerd", "cgroup_driver": "systemd", "tells_driver": False},
        "handshake": {},
        "missing_programs": [],
        "versions": {"kubeadm": "v1.34.3", "kubelet": "Kubernetes v1.34.3"},
        "faults": {},
        **changes,
    }


def member(name, ip, healthy=True, learner=False):
    return {"id": f"id of {ip}", "name": name, "addresses": [ip], "learner": learner, "healthy": healthy}


class World:
    """An inventory and a live cluster that remembers what a plan wrote to it."""

    def __init__(self, control_planes=None, workers=None, **configuration):
        self.groups = {"kube_control_plane": {"cp1": {}, **(control_planes or {})}, "kube_node": workers or {}}
        self.control_planes = [node("cp1", labels={CONTROL_PLANE: ""})]
        self.nodes, self.objects, self.local_files, self.limit = [], {}, {}, None
        self.facts = {"cp1": facts("cp1", self.control_planes[0])}
        self.configuration = {"controlPlaneEndpoint": "api.example.com:8443", **configuration}
        self.etcd, self.consent, self.kubelet = [member("cp1", "10.0.0.1")], {}, {}
        self.advertised, self.open_to_all = "api.example.com:8443", {"kind": "RoleBinding"}
        self.files = {f"/etc/kubernetes/pki/{name}": content for name, content in support.pki_files().items()}
        self.version = "v1.34.3"
        self.now, self.ledger, self.chance = NOW, None, random.Random(1)

    def variables(self, host, only=None):
        own = self.groups["kube_control_plane"].get(host) or self.groups["kube_node"].get(host) or {}
        return {name: value for name, value in (own | self.consent).items() if only is None or name in only}, host

    def observation(self):
        ca_data = base64.b64encode(support.key_pair("ca").certificate.encode()).decode()
        info = {
            "clusters": [{"cluster": {"server": f"https://{self.advertised}", "certificate-authority-data": ca_data}}]
        }
        servers = [{"addresses": [entry["addresses"][0]["address"]]} for entry in self.control_planes]
        return {
            "way": {"kubeconfig": "admin.conf"},
            "version": self.version,
            "objects": defaultdict(type(None))
            | {
                observed.CLUSTER_INFO: {"data": {"kubeconfig": yaml.safe_dump(info)}},
                observed.KUBEADM_CONFIG: {"data": {"ClusterConfiguration": yaml.safe_dump(self.configuration)}},
                observed.KUBELET_CONFIG: {"data": {"kubelet": yaml.safe_dump({"kind": "K", **self.kubelet})}},
                observed.ANONYMOUS_DISCOVERY: self.open_to_all,
                observed.API_SERVERS: {"ports": [{"port": 6443}], "endpoints": servers},
            },
            "control_planes": self.control_planes,
            "etcd_names": None,
            "has_ready_node": True,
            "nodes": self.nodes,
            "tokens": [secret["metadata"] for secret in self.tokens().values()],
        }

    def tokens(self):
        return {body["metadata"]["name"]: body for body in self.objects.values() if "labels" in body["metadata"]}

    def plan(self):
        batch = self.limit or list({name: None for group in self.groups.values() for name in group})
        chosen = selection.select(self, batch, None, reader_of(self.local_files), "remove" in self.consent)
        situation = planner.survey(
            Situation(chosen, finding.sighting(self.observation(), {"names": []}, "cp1", chosen.common))
        )
        situation.facts, situation.folders = {}, {"airgap": tuple(self.local_files)}
        for host in situation.selection.hosts:
            if host.over_ssh and host.name not in situation.selection.problems:
                found = self.facts.get(host.name) or facts(
                    host.name, ip=f"10.0.0.{50 + len(set(situation.facts) - {'cp1'})}"
                )
                if isinstance(found, dict):
                    tried = questions.probe_request(host, situation)["servers"]
                    seen = {"source": "", "targets": [], "is_own": False, "clock_ahead": 0, **found["handshake"]}
                    reach = [{**seen, "fault": found["faults"].get(str(server), "")} for server in tried]
                    found = {**found, "reach": reach}
                situation.facts[host.name] = found
        if request := questions.inspect_request(situation):
            situation.inspection = {
                "etcd": request["etcd_access"] and self.etcd,
                "api_servers": {each["name"]: each["ready"] for each in self.control_planes},
                "objects": {path: self.objects.get(path) for path in request["paths"]},
                "files": {path: self.files[path] for path in request["files"] if path in self.files},
                "tokens": {name: body["data"] for name, body in self.tokens().items() if request["tokens"]},
            }
        situation.ledger = self.ledger or situation.ledger
        self.seen = situation.seen
        return planner.plan(situation, reader_of(self.local_files), self.now, self.chance)

    def apply(self):
        plan = self.plan()
        assert not report.blockers(plan)
        for write in plan.writes:
            if write.owner:
                write.body["metadata"]["ownerReferences"] = [{"name": write.owner.rpartition("/")[2]}]
            self.objects[f"{write.collection}/{write.body['metadata']['name']}"] = write.body
        self.ledger = plan.ledger
        return plan

    def add_token(self, token, expires):
        body = tokens.write(tokens.Grant(token[:6], "someone", expires), token, "group").body
        self.objects[tokens.path_of(token)] = {**body, "metadata": {"name": body["metadata"]["name"]}}


def row(plan, host):
    return next(each for each in plan.hosts if each.host.name == host)


def blockers(plan):
    return "\n".join(report.grouped(report.blockers(plan)))


def sent_files(plan, host):
    return {file["path"]: base64.b64decode(file["content"]) for file in row(plan, host).parcel.request["files"]}


def sent_configuration(plan, host):
    return yaml.safe_load(sent_files(plan, host)["/var/lib/kubejoin/stage/kubeadm-join.yaml"])


def rendered(plan, host):
    return next(iter(row(plan, host).parcel.files.values())).decode()
