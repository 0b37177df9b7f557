"""A cluster of members in memory, for the status, updates and upgrades. It objects to any unsafe call."""

import base64
import json
import re

from ansible_collections.kubejoin.nodes.plugins.module_utils import quorum
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import Problem, Unreachable, raise_all
from ansible_collections.kubejoin.nodes.plugins.module_utils.layout import COMPONENTS, SCRIPT
from ansible_collections.kubejoin.nodes.plugins.module_utils.nodes import HOST_LABEL, taint_key
from ansible_collections.kubejoin.nodes.plugins.plugin_utils import new_pki

from tests import support
from tests.unit.world import CONTROL_PLANE, NOW, World, facts, member, node

OLD, NEW = "v1.33.4", "v1.34.3"
DAY = 86400
REBOOT_SECONDS = 25


def certificate(days, user="kubelet"):
    return {"path": f"/{user}.crt", "pem": new_pki.authority("any", NOW, days * DAY, new_pki.ECDSA)[0], "user": user}


class Fleet(World):
    def __init__(self, control_planes=3, workers=3, version=NEW, **configuration):
        super().__init__(kubernetesVersion=version, **configuration)
        self.control_planes, self.etcd, self.facts, self.version = [], [], {}, version
        self.machines, self.down_until, self.rebooted, self.reboot_notes, self.scripts = {}, {}, [], {}, []
        self.most_out_of_service, self.snapshots, self.upgrade_facts, self.present = 0, [], {}, []
        names = [*(f"cp{n + 1}" for n in range(control_planes)), *(f"w{n + 1}" for n in range(workers))]
        for number, name in enumerate(names, 1):
            self._add(name, f"10.0.0.{number}", version)

    def _add(self, name, ip, version):
        is_control_plane = name.startswith("cp")
        own = node(name, ip, {HOST_LABEL: name, **({CONTROL_PLANE: ""} if is_control_plane else {})}, finished=True)
        own |= {"version": version, "boot_id": "boot", "is_cordoned": False, "cordoned_for": "", "record": ""}
        (self.control_planes if is_control_plane else self.nodes).append(own)
        self.groups["kube_control_plane" if is_control_plane else "kube_node"][name] = {}
        self.etcd += [member(name, ip) | {"leads": name == "cp1", "version": "3.5.30"}] * is_control_plane
        control_plane = {
            "ca_cert": support.key_pair("ca").certificate,
            "server": "https://api.example.com:8443",
            "endpoint": f"{ip}:6443",
            "certificates": [],
            "can_sign": True,
            "renewed_at": 0,
            "images": dict.fromkeys(COMPONENTS, version),
            "set_aside": [],
            "has_upgrade_mark": False,
            "is_listening": True,
        }
        self.machines[name] = facts(name, own) | {
            "boot_id": "boot",
            "busy_with": "",
            "kubelet_words": ["--v=1"],
            "flags_file": 'KUBELET_KUBEADM_ARGS="--v=1"\n',
            "differing": [],
            "certificates": [],
            "control_plane": control_plane if is_control_plane else None,
            "upgrade": "",
        }

    def settings(self, host):
        return self.groups["kube_control_plane" if host.startswith("cp") else "kube_node"][host]

    def update(self, **consent):
        self.consent = consent or self.consent
        return self.run("update")

    def is_up(self, name):
        return self.down_until.get(name, 0) <= self.now()

    async def call(self, host, call, request, seconds, access=None):
        if not self.is_up(host):
            raise Unreachable(Problem("unreachable"))
        return await super().call(host, call, request, seconds, access)

    def _members(self):
        return [each | {"healthy": each["healthy"] and self.is_up(each["name"])} for each in self.etcd]

    def _stopping(self, host):
        assert self.lease[0] == self.run_name
        if own := next((each for each in self._members() if each["name"] == host), None):
            assert len(self.etcd) == 1 or not (own["leads"] or quorum.pause_problems(self._members(), own["id"]))

    def _done(self, host, request):
        self.jobs[request["job"]] = self.now()
        return self._collect(host, request)

    def _look(self, host, request):
        own = self.machines[host] | {
            "time": self.now(),
            "control_plane": self._look_at_control_plane(host, {})["facts"],
        }
        return own | {"etcd": self._members() if request["etcd"] and own["control_plane"] else None}

    def _look_at_control_plane(self, host, request):
        own = self.machines[host]
        more = {"time": self.now(), "boot_id": own["boot_id"], "busy_with": ""}
        return {"facts": own["control_plane"] and own["control_plane"] | more}

    def _inspect(self, host, request):
        return {"nodes": [each for name, each in self.all_nodes().items() if name in request["names"]]}

    def _survey(self, host, request):
        names = [each["name"] for each in self.control_planes if request["api_port"]]
        images = {name: self.machines[name]["control_plane"]["images"] for name in names if request["versions"]}
        return {
            "api_servers": {name: self.is_up(name) for name in names},
            "versions": {name: each["kube-apiserver"] for name, each in images.items()},
            "drain_costs": {name: {"pods": {}, "budgets": []} for name in request["drains"]},
            "present": self.present,
            "reboots": dict(self.reboot_notes),
        }

    def _change_nodes(self, host, request):
        for change in request["changes"]:
            own = self.all_nodes()[change["node"]["name"]]
            own["labels"] = {k: v for k, v in (own["labels"] | change["labels"]).items() if v is not None}
            gone = {*change["remove_taints"], *map(taint_key, change["add_taints"])}
            own["taints"] = [each for each in own["taints"] if taint_key(each) not in gone] + change["add_taints"]
            own["record"] = change["record"]
        return {"by_node": {change["node"]["name"]: [] for change in request["changes"]}}

    def _pause(self, host, request):
        own = self.all_nodes()[request["node"]["name"]]
        if own["is_cordoned"]:
            return {"changed": False}
        own |= {"is_cordoned": True, "cordoned_for": request["reason"]}
        self.most_out_of_service = max(self.most_out_of_service, sum(bool(n["cordoned_for"]) for n in self.nodes))
        return {"changed": True}

    def _resume(self, host, request):
        own = self.all_nodes()[request["name"]]
        assert self.is_up(request["name"])
        if was_ours := bool(own["cordoned_for"]):
            own |= {"is_cordoned": False, "cordoned_for": ""}
        return {"changed": was_ours}

    def _drain(self, host, request):
        assert self.all_nodes()[request["node"]["name"]]["is_cordoned"]
        return {"pods": [], "waiting": ""}

    def _step_aside(self, host, request):
        raise_all(quorum.pause_problems(self._members(), request["member_id"]))
        heir = next((each for each in self._members() if each["healthy"] and each["id"] != request["member_id"]), None)
        for each in self.etcd if heir else ():
            each["leads"] = each["id"] == heir["id"]
        return {}

    def _member_health(self, host, request):
        return {"is_healthy": any(each["healthy"] for each in self._members() if each["id"] == request["member_id"])}

    def _note_reboots(self, host, request):
        self.reboot_notes = {name: note for name, note in (self.reboot_notes | request["notes"]).items() if note}
        return {}

    def _reboot(self, host, request):
        own, found = self.machines[host], self.machines[host]["boot_id"]
        if found == request["boot_id"]:
            self._stopping(host)
            assert self.all_nodes()[host]["is_cordoned"]
            own["boot_id"] = self.all_nodes()[host]["boot_id"] = f"{found}+"
            self.down_until[host] = self.now() + REBOOT_SECONDS
            self.rebooted.append(host)
        return {"boot_id": found, "refusal": ""}

    def _reconfigure(self, host, request):
        text = request["work"]["flags_file"]
        self.machines[host] |= {"flags_file": text, "kubelet_words": text.split('"')[1].split()}
        return self._done(host, request)

    def _look_for_upgrade(self, host, request):
        program = {"path": "/usr/bin/x", "version": OLD, "packager": "apt", "is_writable": True}
        return {
            "programs": {"kubeadm": program, "kubelet": program},
            "disks": {path: {"device": 1, "free": 1 << 40} for path in ("/etc/kubernetes", "/var/lib")},
            "etcd_size": 1 << 20,
            "cgroup_v1": False,
            "runtime": "2.1.4",
            "socket": "/run/containerd/containerd.sock",
            "has_patches": False,
            "is_kubespray": False,
            "staged": "",
            "files": {},
            "twins": [],
            "generated": [],
            "rehearsal_fault": "",
            **self.upgrade_facts.get(host, {}),
        }

    def _noted_script(self, host, job):
        [text] = (base64.b64decode(file["content"]).decode() for file in job["files"] if file["path"] == SCRIPT)
        self.scripts.append((host, text))
        assert f"kubejoin_require_boot {self.machines[host]['boot_id']}\n" in text
        return text

    def _stage(self, host, request):
        self._noted_script(host, request["work"]["script"])
        self.upgrade_facts.setdefault(host, {})["staged"] = request["work"]["version"]
        return self._done(host, request)

    def _snapshot(self, host, request):
        self.snapshots.append(
            {each["version"] for each in self.all_nodes().values()} | {self.configuration["kubernetesVersion"]}
        )
        return self._done(host, request)

    def _run_script(self, host, request):
        text = self._noted_script(host, request["script"])
        own, target = self.machines[host], f"v{self.consent.get('upgrade', '').lstrip('v')}"
        if command := re.search(r"; kubeadm_upgrade (\w+)", text):
            self._stopping(host)
            assert self.snapshots and all(self.upgrade_facts[name]["staged"] for name in self.play_hosts)
            assert command[1] == "apply" or self.configuration["kubernetesVersion"] == target
            self.configuration["kubernetesVersion"], own["upgrade"] = target, f"{target} configured"
            if own["control_plane"]:
                own["control_plane"]["images"] = dict.fromkeys(COMPONENTS, target)
            else:
                assert set(
                    self._survey(host, {"api_port": 1, "versions": True, "drains": {}})["versions"].values()
                ) == {target}
        if "; kubeadm_restart_kubelet" in text:
            kubelet = self.all_nodes()[host]
            assert kubelet["is_cordoned"] or kubelet["version"][:5] == target[:5]
            kubelet["version"], own["upgrade"] = target, ""
        return self._done(host, request)

    def observation(self):
        return super().observation() | json.loads(
            json.dumps({"nodes": self.nodes, "control_planes": self.control_planes})
        )
