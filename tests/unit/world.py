"""A cluster and its machines in memory. They answer the real calls, for the real reading, planning and execution."""

import asyncio
import base64
import itertools
import json
import random
import re
import selectors
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import yaml
from ansible_collections.kubejoin.nodes.plugins.module_utils import quorum
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import Problem, refuse
from ansible_collections.kubejoin.nodes.plugins.module_utils.nodes import HOST_LABEL
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.distributions.kubeadm import observed
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.model import tokens
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.model.result import HostResult, RunResult
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.planning import selection
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.planning.plan_input import Outside
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.run import operation, reading
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.run.executor import Executor
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.run.output_folder import OutputFolder

from tests import support
from tests.unit.planned import reader_of

NOW = 1_900_000_000
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
RUNTIME = {
    "name": "containerd",
    "cgroup_driver": "systemd",
    "tells_driver": False,
    "cri_disabled": False,
    "sandbox": "",
    "version": "2.1.4",
    "cni_folders": ["/opt/cni/bin"],
}
_SCRATCH, _NUMBERS = tempfile.TemporaryDirectory(), itertools.count()


class Killed(BaseException):
    """The controller is gone."""


def new_folder():
    return f"{_SCRATCH.name}/{next(_NUMBERS)}"


def node(name, ip="10.0.0.1", labels=(), ready=True, finished=False):
    addresses = [{"type": "InternalIP", "address": ip}]
    state = {"ready": ready, "not_ready_because": "it is off", "finished": finished}
    return {
        "name": name,
        "uid": f"uid of {name}",
        "labels": dict(labels),
        "taints": [],
        "addresses": addresses,
        "leaving": False,
        **state,
    }


def facts(hostname, member=None, ip="10.0.0.50", runtime=None, **changes):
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
            "is_control_plane": False,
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
        "swap_at_boot": [],
        "kubelet_unit": "loaded",
        "cpus": 2,
        "memory": 1700,
        "machine_id": "",
        "recorded_cluster": "",
        "forwarding": ["4", "6"],
        "modules": ["overlay", "br_netfilter"],
        "cgroup_v1": False,
        "selinux": False,
        "firewall": "",
        "no_proxy": [],
        "runtime": None if runtime == {} else RUNTIME | (runtime or {}),
        "handshake": {},
        "missing_programs": [],
        "versions": {"kubeadm": "v1.34.3", "kubelet": "Kubernetes v1.34.3"},
        "faults": {},
        **changes,
    }


def member(name, ip, healthy=True, learner=False):
    return {"id": f"id of {ip}", "name": name, "addresses": [ip], "learner": learner, "healthy": healthy}


class _LoopWithoutWaits(asyncio.SelectorEventLoop):
    """Where it would wait, the world's clock jumps ahead."""

    def __init__(self, world):
        class Selector(selectors.SelectSelector):
            def select(self, timeout=None):
                assert timeout is not None, "the run waits for ever"
                world.elapsed += timeout
                return []

        self._world = world
        super().__init__(Selector())

    def time(self):
        return self._world.elapsed


class World:
    """It is the inventory, the session and the hosts of a run."""

    host = delegate = "cp1"
    check_mode = diff_mode = False
    earlier_results = ()
    play_variables = frozenset()

    def __init__(self, control_planes=None, workers=None, **configuration):
        self.groups = {"kube_control_plane": {"cp1": {}, **(control_planes or {})}, "kube_node": workers or {}}
        self.control_planes = [node("cp1", labels={CONTROL_PLANE: ""})]
        self.nodes, self.objects, self.local_files, self.limit = [], {}, {}, None
        self.facts = {"cp1": facts("cp1", self.control_planes[0])}
        self.configuration = {"controlPlaneEndpoint": "api.example.com:8443", **configuration}
        self.etcd, self.consent, self.kubelet = [member("cp1", "10.0.0.1")], {}, {}
        self.advertised, self.open_to_all = "api.example.com:8443", {"kind": "RoleBinding"}
        self.files = {f"/etc/kubernetes/pki/{name}": content for name, content in support.pki_files().items()}
        self.version, self.ca_cert = "v1.34.3", support.key_pair("ca").certificate
        self.elapsed, self.folder, self.rng = 0.0, new_folder(), random.Random(1)
        self.lease, self.cordoned_by, self.wiped, self.jobs = ("", 0), {}, set(), {}
        self.join_seconds, self.calls, self.shown = 0, [], []
        self.static_pods, self.components = {}, {}
        self.may_pass = lambda: False
        self.trouble, self.closed_ports, self.delay = lambda name: None, set(), {}
        # Called before and after each call has its effect. It may raise.
        self.interfere = lambda host, name, is_done: None

    # ---- As a session

    @property
    def play_hosts(self):
        return self.limit or list({name: None for group in self.groups.values() for name in group})

    def variables(self, host, only=None):
        own = self.groups["kube_control_plane"].get(host) or self.groups["kube_node"].get(host) or {}
        given = {"output_dir": self.folder, **own, **self.consent}
        return {name: value for name, value in given.items() if only is None or name in only}, host

    def other_variables(self, host):
        return {}

    def read_file(self, name):
        return reader_of(self.local_files)(name)

    def find_file(self, name):
        path = Path(new_folder())
        path.write_bytes(self.read_file(name))
        return str(path)

    def list_folder(self, name):
        return tuple(self.local_files)

    def now(self):
        return NOW + self.elapsed

    def show(self, text):
        self.shown.append(text)

    def _complete(self, work):
        self.run_name = f"run {next(_NUMBERS)}"
        loop = _LoopWithoutWaits(self)
        try:
            return loop.run_until_complete(work)
        finally:
            left = asyncio.all_tasks(loop)
            for task in left:
                task.cancel()
            if left:
                loop.run_until_complete(asyncio.gather(*left, return_exceptions=True))
            loop.close()

    def run(self, kind=None):
        kind = kind or ("remove" if "remove" in self.consent else "join")
        return self._complete(operation.run(self, self, self.play_hosts, kind, None))

    def plan(self):
        kind, self.output = "remove" if "remove" in self.consent else "join", OutputFolder(self.folder)
        chosen = selection.select(self, self.play_hosts, self.play_hosts, None, self.read_file, kind)
        self.inputs = self._complete(reading.read(self, self, chosen, self.output))
        outside = Outside(self.read_file, self.output.has_files, int(self.now()), self.rng)
        return operation.OPERATIONS[kind].plan(self.inputs, outside)

    def apply(self):
        plan = self.plan()
        result = RunResult(False, hosts={each.host.name: HostResult(each.host.name) for each in plan.hosts})
        self._complete(Executor(self, self, self.inputs.state, self.output, result).execute(plan))
        assert not plan.blockers and not any(own.problems for own in (result.cluster, *result.hosts.values()))
        return plan

    # ---- As the hosts

    async def call(self, host, call, request, seconds, access=None):
        self.calls.append((host, call.name))
        self.interfere(host, call.name, False)
        if isinstance(self.facts.get(host), Exception):
            raise self.facts[host]
        answer = getattr(self, f"_{call.name}")(host, json.loads(json.dumps(request)))
        self.interfere(host, call.name, True)
        later = answer if isinstance(answer, _Later) else _Later(self.delay.get(call.name, 0), answer)
        assert later.seconds < seconds
        await asyncio.sleep(later.seconds + 0.1)
        return later.answer

    def all_nodes(self):
        return {each["name"]: each for each in (*self.control_planes, *self.nodes)}

    def tokens(self):
        return {body["metadata"]["name"]: body for body in self.objects.values() if "labels" in body["metadata"]}

    def add_token(self, token, expires):
        body = tokens.write(tokens.IssuedToken(token[:6], "someone", expires), token, "group")["body"]
        self.objects[tokens.path_of(token)] = {**body, "metadata": {"name": body["metadata"]["name"]}}

    def observation(self):
        ca_data = base64.b64encode(self.ca_cert.encode()).decode()
        info = {
            "clusters": [{"cluster": {"server": f"https://{self.advertised}", "certificate-authority-data": ca_data}}]
        }
        servers = [{"addresses": [entry["addresses"][0]["address"]]} for entry in self.control_planes]
        return {
            "access": -1,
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
            "components": self.components,
            "nodes": self.nodes,
            "tokens": [secret["metadata"] for secret in self.tokens().values()],
        }

    def _observe(self, host, request):
        is_control_plane = host == "(controller)" or any(each["name"] == host for each in self.control_planes)
        return {"observation": self.observation() if is_control_plane else None, "traces": []}

    def _trusted_ca(self, host, request):
        return {"ca_cert": ""}

    def _blank(self, host):
        others = [name for name in self.play_hosts if name != "cp1"]
        return facts(host, ip=f"10.0.0.{50 + others.index(host)}" if host in others else "10.0.0.1")

    def _probe(self, host, request):
        found = self.facts.get(host) or self._blank(host)
        seen = {"source": "", "targets": [], "is_own": False, "clock_ahead": 0, **found["handshake"]}
        reach = [{**seen, "fault": found["faults"].get(f"{name}:{port}", "")} for name, port in request["servers"]]
        return {**found, "reach": reach}

    def _inspect(self, host, request):
        return {
            "etcd": self.etcd if request["etcd"] else None,
            "resolved": {},
            "nodes": [],
            "objects": {path: self.objects.get(path) for path in request["paths"]},
            "files": {path: self.files[path] for path in request["files"] if path in self.files},
            "tokens": {name: body.get("data", {}) for name, body in self.tokens().items() if request["tokens"]},
            "drain_costs": {},
            "local_volumes": [],
            "static_pods": {name: self.static_pods.get(name, []) for name in request["static_pods"]},
            "api_servers": {each["name"]: each["ready"] for each in self.control_planes},
        }

    def _write(self, host, request):
        for write in request["writes"]:
            if write["owner"]:
                write["body"]["metadata"]["ownerReferences"] = [{"name": write["owner"].rpartition("/")[2]}]
            self.objects[f"{write['collection']}/{write['body']['metadata']['name']}"] = write["body"]
        return {}

    def _delete(self, host, request):
        deleted = [path for path in request["uids"] if self.objects.pop(path, None)]
        for group in (self.control_planes, self.nodes):
            gone = [each for each in group if each["uid"] == request["uids"].get(f"/api/v1/nodes/{each['name']}")]
            deleted += [f"/api/v1/nodes/{each['name']}" for each in gone]
            group[:] = [each for each in group if each not in gone]
        return {"paths": deleted}

    def _dial(self, host, request):
        return {"faults": ["no answer" * (tuple(server) in self.closed_ports) for server in request["servers"]]}

    def _pull_image(self, host, request):
        return {"is_there": True}

    def _join(self, host, request):
        files = {file["path"]: base64.b64decode(file["content"]).decode() for file in request["join"]["files"]}
        configuration = files["/var/lib/kubejoin/stage/kubeadm-join.yaml"]
        if "InitConfiguration" in configuration:
            self.ca_cert = files["/var/lib/kubejoin/stage/ca.crt"]
            self.files = {f"/etc/kubernetes/pki/{name}": text for name, text in self._staged_pki(files).items()}
        else:
            token = re.search(r"[a-z0-9]{6}\.[a-z0-9]{16}", configuration)[0]
            assert tokens.check_supplied(token, self.objects.get(tokens.path_of(token)), self.now(), True)
        is_control_plane = host in self.groups["kube_control_plane"]
        ip = (self.facts.get(host) or self._blank(host))["route_source"]
        if host not in self.all_nodes():
            own = node(host, ip, {HOST_LABEL: host, **({CONTROL_PLANE: ""} if is_control_plane else {})})
            own["uid"] += f", from {self.run_name}"
            (self.control_planes if is_control_plane else self.nodes).append(own)
            self.etcd += [member(host, ip)] * is_control_plane
            self.facts[host] = facts(host, own, ip, identity={"ca_cert": self.ca_cert}, leftovers=["kubelet.conf"])
        self.jobs[request["job"]] = self.now() + self.join_seconds
        return self._collect(host, request)

    @staticmethod
    def _staged_pki(files):
        placed = re.findall(r"kubejoin_place (\S+) /etc/kubernetes/pki/(\S+)", files["/var/lib/kubejoin/stage/join.sh"])
        return {name: files[staged] for staged, name in placed}

    def _wipe(self, host, request):
        assert self.lease[0] == self.run_name and not any(each["name"] == host for each in self.etcd)
        record = {"wiped_node": request["wipe"]["node_uid"]}
        self.facts[host] = facts(host, ip=self.facts[host]["route_source"], leaving=record)
        self.wiped.add(host)
        self.jobs[request["job"]] = self.now()
        return self._collect(host, request)

    def _collect(self, host, request):
        if request["job"] not in self.jobs:
            raise refuse("the work on the host has ended with no result")
        left = max(self.jobs[request["job"]] - self.now(), 0)
        state = {"is_done": left <= request["wait"], "step": "kubeadm join", "notes": []}
        return _Later(min(left, request["wait"]), state)

    def _finish(self, host, request):
        states = []
        for wanted in request["nodes"]:
            if found := self.all_nodes().get(wanted["name"]):
                self._delete(host, {"uids": dict.fromkeys(wanted["revoke"], "")})
                found["finished"] = True
            name, waiting = (wanted["name"], "") if found else ("", "it has not registered")
            trouble = self.trouble(name) if wanted["is_tested"] else None
            state = {
                "name": name,
                "waiting": trouble.cause if trouble else waiting,
                "trouble": trouble and trouble.data(),
                "may_pass": self.may_pass(),
            }
            states.append(
                {**state, "note": "", "has_pods_starting": False, "used": bool(found), "changed": bool(found)}
            )
        is_waiting = any(state["waiting"] and n["awaited"] for state, n in zip(states, request["nodes"], strict=True))
        return _Later(request["seconds"] * is_waiting, {"nodes": states})

    def _take_lease(self, host, request):
        if self.lease[0] == request["holder"] or self.lease[1] < self.now():
            self.lease = (request["holder"], self.now() + 30)
        return {"holder": self.lease[0]}

    def _release_lease(self, host, request):
        self.lease = ("", 0) if self.lease[0] == request["holder"] else self.lease
        return {}

    def _check_leaving(self, host, request):
        assert self._take_lease(host, request)["holder"] == request["holder"]
        objection = [Problem("it has become Ready").data()]
        ready = {name for name, each in self.all_nodes().items() if each["ready"]}
        by_node = {n["name"]: objection * (n["name"] in ready and not n["may_be_ready"]) for n in request["nodes"]}
        return {"by_node": by_node, "of_api_servers": []}

    def _cordon(self, host, request):
        own = self.all_nodes()[request["node"]["name"]]
        if not own["leaving"]:
            own["leaving"], self.cordoned_by[own["name"]] = True, request["holder"]
        return {"changed": True}

    def _uncordon(self, host, request):
        own = self.all_nodes().get(request["node"]["name"])
        is_ours = own and self.cordoned_by.get(own["name"]) == request["holder"]
        if is_ours:
            own["leaving"] = False
        return {"changed": bool(is_ours)}

    def _drain(self, host, request):
        assert self.all_nodes()[request["node"]["name"]]["leaving"]
        return {"pods": [], "waiting": ""}

    def _remove_member(self, host, request):
        assert self.lease[0] == self.run_name and quorum.survives(self.etcd, request["member_id"])
        self.etcd = [each for each in self.etcd if each["id"] != request["member_id"]]
        return {}


@dataclass
class _Later:
    seconds: float
    answer: dict
