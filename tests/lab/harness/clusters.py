"""Clusters founded by plain `kubeadm init`, behind haproxy, and running Ansible against them."""

from __future__ import annotations

import base64
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from tests import support

from . import image
from .machines import AS_CONTROLLER, STATE, VERSION, Lab, Machine, until

Json = dict[str, Any]
BALANCER = 10
CONTROL_PLANE_NUMBERS = range(11, 16)
# Not the API servers' own port, so that mixing up the two shows.
ENDPOINT = "10.77.0.10:8443"
KUBELET_CONFIGURATION = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "cgroupDriver": "cgroupfs",
    "oomScoreAdj": 0,
    "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%"},
    "imageGCHighThresholdPercent": 100,
}


def start_balancer(lab: Lab) -> Machine:
    [balancer] = lab.boot(lb=BALANCER)
    check = "check check-ssl verify none inter 500 fall 2 rise 1 on-marked-down shutdown-sessions"
    servers = "".join(f"  server cp{n} 10.77.0.{n}:6443 {check}\n" for n in CONTROL_PLANE_NUMBERS)
    timeouts = "  timeout connect 1s\n  timeout client 10m\n  timeout server 10m\n  timeout check 5s\n"
    listen = "listen api\n  bind :::8443 v4v6\n  retries 3\n  option redispatch 1\n  option httpchk GET /readyz\n"
    balancer.write("/etc/haproxy/lab.cfg", f"defaults\n  mode tcp\n  maxconn 2000\n{timeouts}{listen}{servers}")
    balancer.sh("systemctl stop kubelet containerd; systemd-run haproxy -f /etc/haproxy/lab.cfg")
    balancer.sh("systemd-run python3 -m http.server -d /srv 8000")
    return balancer


def cluster_documents(version: str = VERSION, init: Json | None = None, **cluster: Any) -> list[Json]:
    """What a cluster needs in order to run in the lab."""
    api = {"apiVersion": f"kubeadm.k8s.io/v1beta{3 if version.startswith('1.30') else 4}"}
    defaults = {"kubernetesVersion": f"v{version}", "etcd": {"local": {"imageTag": image.ETCD_TAG}}}
    return [
        {**api, "kind": "InitConfiguration", "skipPhases": ["addon/coredns", "addon/kube-proxy"], **(init or {})},
        {**api, "kind": "ClusterConfiguration", **defaults, "controlPlaneEndpoint": ENDPOINT, **cluster},
        KUBELET_CONFIGURATION,
    ]


@dataclass
class Cluster:
    lab: Lab
    admin: Machine  # the control plane through which the tests look

    @classmethod
    def found(cls, lab: Lab, first: Machine, version: str = VERSION, **settings: Any) -> Cluster:
        first.write("/root/init.yaml", yaml.safe_dump_all(cluster_documents(version, **settings)))
        first.sh("kubeadm init --config /root/init.yaml --skip-token-print")
        cluster = cls(lab, first)
        cluster.kubectl("-n kube-system delete secret --field-selector type=bootstrap.kubernetes.io/token")
        cluster.await_ready(first.name)
        return cluster

    def kubectl(self, arguments: str, stdin: str | None = None) -> str:
        return self.admin.sh(f"kubectl --kubeconfig /etc/kubernetes/admin.conf {arguments}", stdin)

    def get(self, what: str) -> list[Json]:
        return list(json.loads(self.kubectl(f"get {what} -o json"))["items"])

    def nodes(self) -> dict[str, Json]:
        return {node["metadata"]["name"]: node for node in self.get("nodes")}

    def ready(self) -> set[str]:
        def is_ready(node: Json) -> bool:
            return any(c["type"] == "Ready" and c["status"] == "True" for c in node["status"].get("conditions", ()))

        return {name for name, node in self.nodes().items() if is_ready(node)}

    def await_ready(self, *names: str) -> None:
        until(lambda: self.ready().issuperset(names), f"{names} to be Ready", 240)

    def secrets(self) -> dict[str, Json]:
        return {secret["metadata"]["name"]: secret for secret in self.get("secrets -n kube-system")}

    def tokens(self) -> set[str]:
        found = [secret["data"] for name, secret in self.secrets().items() if name.startswith("bootstrap-token-")]
        return {
            ".".join(base64.b64decode(data[f"token-{part}"]).decode() for part in ("id", "secret")) for data in found
        }

    def new_token(self) -> str:
        return self.admin.sh("kubeadm token create --ttl 30m").strip()

    def etcd(self, arguments: str) -> str:
        pki = "$(dirname /etc/kubernetes/*/etcd/ca.crt)"
        pair = f"--cert {pki}/healthcheck-client.crt --key {pki}/healthcheck-client.key"
        own = "$(grep -o -m1 'listen-client-urls=[^,]*' /etc/kubernetes/manifests/etcd.yaml | cut -d= -f2)"
        return self.admin.sh(f"etcdctl --cacert {pki}/ca.crt {pair} --endpoints {own} {arguments}")

    def voters(self) -> set[str]:
        members = json.loads(self.etcd("member list -w json"))["members"]
        return {member.get("name", "") for member in members if not member.get("isLearner")}

    def forget(self, *names: str) -> None:
        """Take workers away, leaving the cluster as it was before them."""
        self.lab.destroy(*names)
        self.kubectl(f"delete node --ignore-not-found {' '.join(names)}")

    def declaration(self) -> Json:
        ca_cert = self.admin.path("/etc/kubernetes/pki/ca.crt").read_text()
        return {
            "endpoint": ENDPOINT,
            "kubernetes_version": f"v{VERSION}",
            "ca_cert": ca_cert,
            "token": self.new_token(),
        }


@dataclass
class Controller:
    """A user's working folder, on the lab's network."""

    lab: Lab
    folder: Path

    def inventory(self, control_planes: Mapping[str, Json], workers: Mapping[str, Json], **settings: Any) -> None:
        """Each host with its `kubejoin_*` variables, less the prefix. `machine` names it, if its own name does not."""

        def entries(hosts: Mapping[str, Json]) -> Json:
            found = {}
            for name, given in hosts.items():
                machine = self.lab.machines.get(given.get("machine", name))
                own = {
                    k if k.startswith("ansible_") else f"kubejoin_{k}": v for k, v in given.items() if k != "machine"
                }
                found[name] = {**({"ansible_host": machine.ip} if machine else {}), **own}
            return found

        connection = {
            "ansible_user": "root",
            "ansible_ssh_private_key_file": str(self.lab.key),
            "ansible_ssh_common_args": "-F /dev/null -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null",
        }
        variables = {**connection, **support.prefixed({"join_timeout": "4m", **settings})}
        support.inventory(self.folder, entries(control_planes), entries(workers), variables)

    def variables(self, **more: str) -> dict[str, str]:
        # Connections must not outlive the run: the next machine at that address is another one.
        sockets = STATE / f"ssh-{os.urandom(4).hex()}"
        return {
            "ANSIBLE_SSH_CONTROL_PATH_DIR": str(sockets),
            "ANSIBLE_SSH_ARGS": "-o ControlMaster=auto -o ControlPersist=20s",
            "PATH": f"{os.environ['PATH']}:{image.programs(VERSION)}",
            **more,
        }

    def play(self, playbook: object, *arguments: object, **variables: str) -> support.Run:
        words = ("-i", "inventory.yml", playbook, *arguments)
        return support.ansible(
            "ansible-playbook", *words, folder=self.folder, prefix=AS_CONTROLLER, **self.variables(**variables)
        )

    def join(self, *arguments: object, **variables: str) -> support.Run:
        return self.play(support.ROOT / "join-cluster.yml", *arguments, **variables)

    def output(self, host: str) -> Path:
        return self.folder / "kubejoin-out" / host
