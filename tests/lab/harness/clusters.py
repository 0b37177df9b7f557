"""Clusters founded by plain `kubeadm init`, behind haproxy, and running Ansible against them."""

import base64
import json
import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from tests import support

from . import image
from .machines import VERSION, Lab, Machine, until

Json = dict[str, Any]
BALANCER = 10
CONTROL_PLANE_NUMBERS = range(11, 16)
# Not the API servers' own port, so that mixing up the two shows.
ENDPOINT = "10.77.0.10:8443"
PKI = "/etc/kubernetes/pki"
IDLE_IMAGE = "registry.k8s.io/pause:3.10.1"
LEASE = "-n kube-system lease kubejoin-nodes"
JOIN, REMOVE = support.ROOT / "join-cluster.yml", support.ROOT / "remove-nodes.yml"
STATUS, UPDATE = support.ROOT / "cluster-status.yml", support.ROOT / "update-nodes.yml"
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


def external_etcd(server: Machine, first: Machine, version: str = VERSION) -> Json:
    """Start etcd on a machine of its own, and give the first control plane its client files."""
    make = f"kubeadm init phase certs --kubernetes-version {version}"
    first.sh(f"{make} etcd-ca; {make} apiserver-etcd-client")
    shutil.copytree(first.path(f"{PKI}/etcd"), server.path(f"{PKI}/etcd"))
    first.path(f"{PKI}/etcd/ca.key").unlink()
    server.sh(f"{make} etcd-server")
    url = f"https://{server.ip}:2379"
    tls = f"--cert-file {PKI}/etcd/server.crt --key-file {PKI}/etcd/server.key --trusted-ca-file {PKI}/etcd/ca.crt"
    server.sh(f"systemd-run etcd --data-dir /root/etcd --listen-client-urls {url} --advertise-client-urls {url} {tls}")
    pair = {"certFile": f"{PKI}/apiserver-etcd-client.crt", "keyFile": f"{PKI}/apiserver-etcd-client.key"}
    return {"external": {"endpoints": [url], "caFile": f"{PKI}/etcd/ca.crt", **pair}}


def network_plugin() -> Json:
    """As real plugins do it: a Node is Ready only once a DaemonSet's pod has run there."""
    plugins = [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]
    conflist = json.dumps({"cniVersion": "0.4.0", "name": "lab", "plugins": plugins})
    script = f"echo '{conflist}' >/cni/new; busybox mv /cni/new /cni/10-lab.conflist; exec busybox sleep 99999"
    container = {"name": "install", "image": IDLE_IMAGE, "command": ["busybox", "sh", "-c", script]}
    spec = {
        "hostNetwork": True,
        # Nodes with no kubelet behind them lack this label.
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": [{"operator": "Exists"}],
        "terminationGracePeriodSeconds": 0,
        "containers": [{**container, "volumeMounts": [{"name": "cni", "mountPath": "/cni"}]}],
        "volumes": [{"name": "cni", "hostPath": {"path": "/etc/cni/net.d", "type": "DirectoryOrCreate"}}],
    }
    labels = {"app": "network"}
    daemons = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}}
    metadata = {"name": "network", "namespace": "kube-system"}
    return {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata, "spec": daemons}


def expired(pem: bytes, ca_file: Path) -> bytes:
    """The same certificate of that CA, as if it had ended long ago."""
    authority = x509.load_pem_x509_certificate(ca_file.read_bytes())
    signer = serialization.load_pem_private_key(ca_file.with_suffix(".key").read_bytes(), None)
    old, start = x509.load_pem_x509_certificate(pem), datetime(2020, 1, 1)
    builder = x509.CertificateBuilder(authority.subject, old.subject, old.public_key(), 1, start, start.replace(2021))
    for extension in old.extensions:
        builder = builder.add_extension(extension.value, extension.critical)
    return builder.sign(signer, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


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
        cluster.install_network()
        cluster.await_ready(first.name)
        return cluster

    def install_network(self) -> None:
        self.create(network_plugin())

    def kubectl(self, arguments: str, stdin: str | None = None) -> str:
        return self.admin.sh(f"kubectl --kubeconfig /etc/kubernetes/admin.conf {arguments}", stdin)

    def add(self, version: str = VERSION, **numbers: int) -> list[Machine]:
        """Nodes joined by plain kubeadm, so with no label of ours. Those named cp* are control planes."""
        machines = self.lab.boot(version, **numbers)
        command = self.admin.sh("kubeadm token create --print-join-command").strip()
        for machine in machines:
            is_control_plane = machine.name.startswith("cp")
            shared = ("ca.*", "sa.*", "front-proxy-ca.*", "etcd/ca.*", "apiserver-etcd-client.*")
            for pattern in shared if is_control_plane else ():
                for path in self.admin.path(PKI).glob(pattern):
                    machine.write(f"{PKI}/{path.relative_to(self.admin.path(PKI))}", path.read_text(), 0o600)
            machine.sh(command + " --control-plane" * is_control_plane)
        self.await_ready(*numbers)
        self.kubectl("-n kube-system delete secret --field-selector type=bootstrap.kubernetes.io/token")
        return machines

    def create(self, resource: Json) -> None:
        self.kubectl("create -f -", json.dumps(resource))

    def run_pod(self, name: str, node: str, managed: bool = True, wait: bool = True, **spec: Any) -> None:
        container = {"name": "idle", "image": IDLE_IMAGE}
        pod = {
            "metadata": {"name": name, "labels": {"app": name}},
            "spec": {
                "nodeSelector": {"kubernetes.io/hostname": node},
                "tolerations": [{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}],
                "terminationGracePeriodSeconds": 1,
                "hostNetwork": True,
                "containers": [container],
                **spec,
            },
        }
        replicas = {"selector": {"matchLabels": {"app": name}}, "template": pod}
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": name}, "spec": replicas}
        self.create(owner if managed else {"apiVersion": "v1", "kind": "Pod", **pod})
        until(lambda: not wait or "Running" in self.kubectl(f"get pods -l app={name}"), f"the pod {name}")

    def pods_on(self, node: str) -> set[str]:
        """Those of the default namespace that nobody has begun to delete."""
        found = (pod["metadata"] for pod in self.get(f"pods --field-selector spec.nodeName={node}"))
        return {metadata["name"] for metadata in found if "deletionTimestamp" not in metadata}

    def is_cordoned(self, name: str) -> bool:
        return bool(self.nodes()[name]["spec"].get("unschedulable"))

    def miss(self, *names: str) -> None:
        """Spare the wait until the cluster notices that these kubelets have stopped."""
        silent = {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
        for name in names:
            self.kubectl(f"patch node {name} --subresource status -p '{json.dumps(silent)}'")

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

    @contextmanager
    def lease_held(self) -> Iterator[None]:
        """Another run is at work, so ours waits between its plan and its first change."""
        now = datetime.now(UTC).strftime("%FT%T.%fZ")
        spec = {"holderIdentity": "someone@elsewhere", "leaseDurationSeconds": 3600, "renewTime": now}
        metadata = {"name": "kubejoin-nodes", "namespace": "kube-system"}
        self.create({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec})
        yield
        self.kubectl(f"delete {LEASE}")

    def tidy(self) -> bool:
        """Bring it back to its one control plane, as founded. False where a test has changed too much for that."""
        first = self.lab.machines.get("cp1")
        if self.admin is not first or not first.path("/root/init.yaml").exists():
            return False
        try:
            # Before the other machines go: without them, a larger etcd could not answer.
            if self.etcd("member list --command-timeout 2s").count("\n") != 1:
                return False
            self.lab.clear("cp1")
            self.kubectl("delete nodes -l kubernetes.io/hostname!=cp1 --request-timeout 10s")
            self.kubectl("delete deployments,replicasets,daemonsets,pods,pdb,pvc,pv --all --force --wait=false")
            self.kubectl("-n kube-system delete pods --field-selector spec.nodeName!=cp1 --force --wait=false")
            self.kubectl("-n kube-system delete secrets --all")
            self.kubectl(f"delete {LEASE} --ignore-not-found")
            return self.ready() == self.voters() == {"cp1"}
        except RuntimeError:
            return False

    def _expired(self, pem: bytes) -> bytes:
        return expired(pem, self.admin.path(f"{PKI}/ca.crt"))

    def expire_certificate(self, machine: Machine, is_missed: bool = True) -> None:
        """Also stops its kubelet."""
        [pair] = machine.sh("systemctl stop kubelet; realpath /var/lib/kubelet/pki/kubelet-client-current.pem").split()
        _, begin, key = machine.path(pair).read_text().rpartition("-----BEGIN")
        machine.write(pair, self._expired(machine.path(pair).read_bytes()).decode() + begin + key, 0o600)
        self.miss(*[machine.name] * is_missed)

    def expire_control_plane(self, machine: Machine) -> None:
        """As after a year with no renewal, and a reboot."""
        self.expire_certificate(machine, is_missed=False)
        for path in [*machine.path(PKI).glob("*.crt"), *machine.path(PKI).glob("etcd/*.crt")]:
            if not path.name.endswith("ca.crt"):
                signer = "etcd/ca" if "etcd" in str(path.relative_to(machine.path(PKI))) else "ca"
                signer = "front-proxy-ca" if path.name.startswith("front") else signer
                path.write_bytes(expired(path.read_bytes(), machine.path(f"{PKI}/{signer}.crt")))
        for path in machine.path("/etc/kubernetes").glob("*.conf"):
            if path.name != "kubelet.conf":
                path.write_text(self.with_expired_certificate(path.read_text()))
        machine.reboot()

    def with_expired_certificate(self, kubeconfig: str) -> str:
        old = yaml.safe_load(kubeconfig)["users"][0]["user"]["client-certificate-data"]
        return kubeconfig.replace(old, base64.b64encode(self._expired(base64.b64decode(old))).decode())

    def declaration(self) -> Json:
        ca_cert = self.admin.path("/etc/kubernetes/pki/ca.crt").read_text()
        return {
            "endpoint": ENDPOINT,
            "kubernetes_version": f"v{VERSION}",
            "ca_cert": ca_cert,
            "token": self.new_token(),
        }


@dataclass
class Running:
    """A playbook in the background."""

    process: subprocess.Popen[bytes]
    log: Path

    def await_state(self, condition: Callable[[], bool], what: str) -> None:
        """For as long as the playbook runs, since it has time limits of its own."""

        def is_reached() -> bool:
            has_ended = self.process.poll() is not None
            if condition():
                return True
            assert not has_ended, f"the run ended while we waited for {what}:\n{self.log.read_text()}"
            return False

        until(is_reached, what, support.HUNG_AFTER)

    def await_output(self, phrase: str) -> None:
        self.await_state(lambda: phrase in self.log.read_text(), f"the words {phrase!r}")

    def kill(self, number: int = signal.SIGKILL) -> support.Run:
        """As a terminal does it: the whole process group."""
        os.killpg(self.process.pid, number)
        return self.wait()

    def wait(self) -> support.Run:
        return support.Run(self.process.wait(support.HUNG_AFTER), self.log.read_text())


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
        sockets = self.lab.folder / f"ssh-{os.urandom(4).hex()}"
        return {
            "ANSIBLE_SSH_CONTROL_PATH_DIR": str(sockets),
            "ANSIBLE_SSH_ARGS": "-o ControlMaster=auto -o ControlPersist=20s",
            "PATH": f"{os.environ['PATH']}:{image.programs(VERSION)}",
            **more,
        }

    def play(self, playbook: object, *arguments: object, **variables: str) -> support.Run:
        words = ("-i", "inventory.yml", playbook, *arguments)
        return support.ansible(
            "ansible-playbook", *words, folder=self.folder, prefix=self.lab.as_controller, **self.variables(**variables)
        )

    def join(self, *arguments: object, **variables: str) -> support.Run:
        return self.play(JOIN, *arguments, **variables)

    def update(self, *arguments: object, **variables: str) -> support.Run:
        return self.play(UPDATE, *arguments, **variables)

    def status(self, *arguments: object) -> tuple[support.Run, Json]:
        """With its report, whose hosts are by name."""
        run = self.play(STATUS, "-e", "kubejoin_report=status.json", *arguments)
        report = json.loads((self.folder / "status.json").read_text())
        return run, {**report, "hosts": {host["host"]: host for host in report["hosts"]}}

    def remove(self, names: str, *arguments: object, **variables: str) -> support.Run:
        return self.play(REMOVE, "-e", f"kubejoin_remove={names}", *arguments, **variables)

    @contextmanager
    def start(self, playbook: object, *arguments: object, **variables: str) -> Iterator[Running]:
        command = support.command_line("ansible-playbook", ["-i", "inventory.yml", playbook, *arguments])
        log = self.lab.folder / f"run-{os.urandom(4).hex()}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                # A test runner in the background of a shell has Ctrl-C ignored, and would pass that on.
                ["env", "--default-signal", *self.lab.as_controller, *command],
                cwd=self.folder,
                env=support.environment(self.folder, **self.variables(PYTHONUNBUFFERED="1", **variables)),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            yield Running(process, log)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def output(self, host: str) -> Path:
        return self.folder / "kubejoin-out" / host
