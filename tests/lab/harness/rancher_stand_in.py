#!/usr/bin/python3
"""Stands in for the programs `rke2` and `k3s`, of which no binary can be had. It runs on a lab machine.

It is strict where they are: config files and drop-ins, the token's forms and pin, the supervisor's endpoints and status
codes, node passwords, critical values, the cloud providers' charts, the log lines, and retrying for ever. An agent asks
for new certificates at every start, with its old one if it can, and else with its token. It runs no kubelet and no
etcd. A server passes API requests on to the lab's real API server as the user that its own CA vouches for.
"""

import base64
import hashlib
import http.client
import json
import os
import re
import socket
import ssl
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import yaml

NAME = Path(sys.argv[0]).name
VERSION = "v1.34.3+" + {"rke2": "rke2r1", "k3s": "k3s1"}.get(NAME, "")
SUPERVISOR_PORT = 9345 if NAME == "rke2" else 6443
NO_CHECK_TIME = 0x200000  # OpenSSL's flag: the real server lets an expired client in, and then answers 401
BACKEND, SECRETS = "10.77.0.11", "/api/v1/namespaces/kube-system/secrets"
CRITICAL = {"cluster-cidr": "10.42.0.0/16", "service-cidr": "10.43.0.0/16", "cluster-domain": "cluster.local"}
CHARTS = "/api/v1/namespaces/kube-system/configmaps"  # a ConfigMap stands for a chart
PROVIDER_CHARTS = {"rancher-vsphere": "rancher-vsphere-csi", "harvester": "harvester-csi-driver"}
SHARED = ("server-ca.crt", "server-ca.key", "client-ca.crt", "client-ca.key")
BOOTSTRAP_TOKEN = re.compile(r"[a-z0-9]{6}\.[a-z0-9]{16}")


class Retry(Exception):
    pass


def as_list(value):
    return value if isinstance(value, list) else [value]


def read_config():
    config, folder = {}, Path(f"/etc/rancher/{NAME}")
    for path in [*folder.glob("config.yaml"), *sorted(folder.glob("config.yaml.d/*.y*ml"))]:
        for key, value in (yaml.safe_load(path.read_text()) or {}).items():
            if any(isinstance(item, (dict, list)) or item is None for item in as_list(value)):
                sys.exit(f"invalid value for flag -{key}")
            config[key.rstrip("+")] = as_list(config.get(key[:-1], [])) + as_list(value) if key.endswith("+") else value
    return config


DATA = Path(read_config().get("data-dir", f"/var/lib/rancher/{NAME}"))
TLS, AGENT = DATA / "server/tls", DATA / "agent"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)
    path.write_text(text)


def issue(ca, subject, names=()):
    """A certificate and its key, as one text."""
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    command += ["-keyout", "-", "-subj", subject, "-days", "365"]
    if ca:
        command += ["-CA", TLS / f"{ca}.crt", "-CAkey", TLS / f"{ca}.key", "-addext", "basicConstraints=CA:FALSE"]
    if names:
        listed = ",".join(f"IP:{name}" if re.fullmatch(r"[\d.]+|.*:.*", name) else f"DNS:{name}" for name in names)
        command += ["-addext", f"subjectAltName={listed}"]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def write_pair(stem, text):
    key, begin, certificate = text.partition("-----BEGIN CERTIFICATE")
    write(stem.with_suffix(".key"), key)
    write(stem.with_suffix(".crt"), begin + certificate)


def request(context, host, port, method, path, body=None, headers=()):
    connection = http.client.HTTPSConnection(host, port, context=context, timeout=10)
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    data = json.dumps(body) if isinstance(body, dict) else body
    connection.request(method, path, data, {"Content-Type": kind, **dict(headers)})
    response = connection.getresponse()
    return response.status, response.read()


def trusting(ca_file, *pair):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(ca_file)
    if pair:
        context.load_cert_chain(*pair)
    return context


def backend(method, path, body=None, headers=(), admin=True):
    context = trusting("/etc/lab/backend-ca.crt", *(["/etc/lab/backend-admin.pem"] if admin else []))
    return request(context, BACKEND, 6443, method, path, body, headers)


def parse_token(token):
    """The CA's hash, and a bearer token or a password."""
    if not token:
        sys.exit("token must not be empty")
    pin = ""
    if token.startswith("K10"):
        pin, _, token = token[3:].partition("::")
        if len(pin) not in (0, 64):
            sys.exit("invalid token CA hash length")
        if not BOOTSTRAP_TOKEN.fullmatch(token) and not (token := token.partition(":")[2]):
            sys.exit("invalid token format")
    return pin, token


def system_trusts(host, port):
    try:
        return bool(request(trusting("/etc/ssl/certs/ca-certificates.crt"), host, port, "GET", "/cacerts"))
    except ssl.SSLCertVerificationError:
        return False


class Client:
    """Of a supervisor. No credential is sent before the pin is checked."""

    def __init__(self, url, token, user):
        parts = urlsplit(url)
        if parts.scheme != "https":
            sys.exit("only https:// URLs are supported")
        self.address, (pin, secret) = (parts.hostname, parts.port), parse_token(token)
        ca_cert = request(ssl._create_unverified_context(), *self.address, "GET", "/cacerts")[1]
        # Where the system trusts the server, the real client has no certificate of its own to offer.
        self.pair = [AGENT / f"client-kubelet.{ending}" for ending in ("crt", "key")]
        if system_trusts(*self.address) or not self.pair[0].exists():
            self.pair = []
        if pin and pin != hashlib.sha256(ca_cert).hexdigest():
            raise Retry("token CA hash does not match the Cluster CA certificate hash")
        if not pin:
            print("Cluster CA certificate is not trusted by the host CA bundle, but the token has no CA hash")
        write(AGENT / "server-ca.crt", ca_cert.decode())
        basic = base64.b64encode(f"{user}:{secret}".encode()).decode()
        self.authorization = f"Bearer {secret}" if BOOTSTRAP_TOKEN.fullmatch(secret) else f"Basic {basic}"

    def get(self, name, **headers):
        headers = {"Authorization": self.authorization, **{f"{NAME}-Node-{k}": v for k, v in headers.items()}}
        context = trusting(AGENT / "server-ca.crt", *self.pair)
        status, body = request(context, *self.address, "GET", f"/v1-{NAME}/{name}", None, headers)
        if status == 403 and len(headers) > 1:
            raise Retry(
                "Node password rejected, duplicate hostname or contents of '/etc/rancher/node/password' may not match"
            )
        if status != 200:
            raise Retry(f"failed to retrieve configuration from server: {status} {http.client.responses[status]}")
        return body.decode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    config = None

    def log_message(self, *arguments):
        pass

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
        port = self.server.server_port
        if port == SUPERVISOR_PORT and self.path.startswith(("/ping", "/cacerts", f"/v1-{NAME}/")):
            status, answer = self.supervise(self.path.rpartition("/")[2])
        else:
            status, answer = self.pass_on(body) if port == 6443 else (404, "not found")
        data = answer.encode() if isinstance(answer, str) else answer
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def subject(self):
        certificate = self.connection.getpeercert()
        is_current = certificate and ssl.cert_time_to_seconds(certificate["notAfter"]) > time.time()
        return dict(pair[0] for pair in certificate["subject"]) if is_current else {}

    def user(self):
        node = self.subject().get("commonName", "").removeprefix("system:node:")
        if node and backend("GET", f"/api/v1/nodes/{node}")[0] == 200:
            return "node"
        scheme, _, value = self.headers.get("Authorization", "").partition(" ")
        if scheme == "Bearer":
            review = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": value}}
            status = json.loads(backend("POST", "/apis/authentication.k8s.io/v1/tokenreviews", review)[1])["status"]
            in_group = f"system:bootstrappers:{NAME}:default-node-token" in status["user"].get("groups", ())
            return "node" if in_group else "other" if status.get("authenticated") else None
        if scheme == "Basic":
            user, _, password = base64.b64decode(value).decode().partition(":")
            known = {"server": "token", "node": "agent-token"}.get(user)
            return user if known and password == parse_token((DATA / "server" / known).read_text().strip())[1] else None
        return "anonymous"

    def supervise(self, name):
        if name in ("ping", "cacerts"):
            return 200, "pong" if name == "ping" else (TLS / "server-ca.crt").read_text()
        user = self.user()
        if user != ("server" if name == "server-bootstrap" else "node"):
            return (401, "Unauthorized") if user is None else (403, "Forbidden")
        critical = {key: ",".join(as_list(self.config.get(key, default))) for key, default in CRITICAL.items()}
        if name == "server-bootstrap":
            return 200, json.dumps({"files": {file: (TLS / file).read_text() for file in SHARED}, "critical": critical})
        if name == "client-kubelet.crt":
            node, password = (self.headers[f"{NAME}-Node-{part}"] for part in ("Name", "Password"))
            title, digest = (
                f"{node}.node-password.{NAME}",
                base64.b64encode(hashlib.sha256(password.encode()).digest()).decode(),
            )
            backend("POST", SECRETS, {"metadata": {"name": title}, "data": {"hash": digest}})
            if json.loads(backend("GET", f"{SECRETS}/{title}")[1])["data"]["hash"] != digest:
                return 403, "Forbidden"
            return 200, issue("client-ca", f"/O=system:nodes/CN=system:node:{node}")
        return {"readyz": (200, "ok"), "config": (200, json.dumps(critical))}.get(name, (404, "not found"))

    def pass_on(self, body):
        subject = self.subject()
        if self.connection.getpeercert() and not subject:
            return 401, "Unauthorized"
        headers = {key: self.headers[key] for key in ("Accept", "Content-Type", "Authorization") if key in self.headers}
        if re.search("apidiscovery|protobuf", headers.get("Accept", "")):
            del headers["Accept"]  # its answer is told by a content type that is not passed back
        if subject:
            headers |= {"Impersonate-User": subject["commonName"], "Impersonate-Group": subject["organizationName"]}
        status, answer = backend(self.command, self.path, body, headers, admin=bool(subject))
        if self.command == "PATCH" and f'"etcd.{NAME}.cattle.io/remove"'.encode() in body:
            backend(
                "PATCH", self.path, {"metadata": {"annotations": {f"etcd.{NAME}.cattle.io/removed-node-name": "gone"}}}
            )
        if status == 200 and self.path.endswith("/configmaps/kube-root-ca.crt"):
            answer = json.dumps({"data": {"ca.crt": (TLS / "server-ca.crt").read_text()}})
        return status, answer


def deploy_charts(config):
    """Each RKE2 server installs the chart of its own cloud provider, and deletes those of all others."""
    for provider, chart in PROVIDER_CHARTS.items():
        if provider == config.get("cloud-provider-name"):
            backend("POST", CHARTS, {"metadata": {"name": chart}})
        else:
            backend("DELETE", f"{CHARTS}/{chart}")


def be_server(config):
    if "server" in config and not (DATA / "server/db/etcd/member").exists():
        shared = json.loads(
            retrying(lambda: Client(config["server"], config["token"], "server").get("server-bootstrap"))
        )
        differing = [
            k for k, default in CRITICAL.items() if ",".join(as_list(config.get(k, default))) != shared["critical"][k]
        ]
        if differing:
            sys.exit(
                "".join(f"critical configuration mismatched: {key}\n" for key in differing)
                + "critical configuration value mismatch between servers"
            )
        for file, text in shared["files"].items():
            write(TLS / file, text)
    for ca in ("server-ca", "client-ca"):
        if not (TLS / f"{ca}.crt").exists():
            write_pair(TLS / ca, issue(None, f"/CN={NAME}-{ca}"))
    uses_etcd = NAME == "rke2" or "server" in config or config.get("cluster-init")
    (DATA / ("server/db/etcd/member" if uses_etcd else "server/db")).mkdir(parents=True, exist_ok=True)
    write(DATA / ("server/db/etcd/member/wal" if uses_etcd else "server/db/state.db"), "data")
    pin = hashlib.sha256((TLS / "server-ca.crt").read_bytes()).hexdigest()
    write(DATA / "server/token", f"K10{pin}::server:{parse_token(config.get('token', 'made-up'))[1]}\n")
    (DATA / "server/agent-token").unlink(missing_ok=True)
    if "agent-token" in config:
        write(DATA / "server/agent-token", f"K10{pin}::node:{config['agent-token']}\n")
    else:
        (DATA / "server/agent-token").symlink_to("token")
    names = ["kubernetes", "127.0.0.1", own_ip(config), *as_list(config.get("tls-san", []))]
    write_pair(TLS / "serving", issue("server-ca", f"/CN={NAME}", names))
    write_pair(TLS / "admin", issue("client-ca", "/O=system:masters/CN=system:admin"))
    write(Path(f"/etc/rancher/{NAME}/{NAME}.yaml"), kubeconfig("127.0.0.1", TLS / "server-ca.crt", TLS / "admin"))

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(TLS / "serving.crt", TLS / "serving.key")
    context.load_verify_locations(TLS / "client-ca.crt")
    context.verify_flags |= NO_CHECK_TIME
    context.verify_mode, Handler.config = ssl.CERT_OPTIONAL, config
    for port in {6443, SUPERVISOR_PORT}:
        server = ThreadingHTTPServer(("", port), Handler)
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        server.handle_error = lambda *arguments: None
        threading.Thread(target=server.serve_forever, daemon=True).start()
    print("Sending HTTP 401 response to 10.77.0.99:1: not authorized")
    if NAME == "rke2":
        deploy_charts(config)
        write(DATA / "bin/kubectl", '#!/bin/sh\nexec "$(command -v kubectl || echo /opt/kubectl)" "$@"\n')
        (DATA / "bin/kubectl").chmod(0o755)
    time.sleep(1)
    roles = ["control-plane", *(["etcd"] if uses_etcd and not config.get("disable-etcd") else [])]
    be_node(config, f"https://127.0.0.1:{SUPERVISOR_PORT}", (DATA / "server/agent-token").read_text().strip(), roles)


def own_ip(config):
    return ",".join(as_list(config.get("node-ip", socket.gethostbyname(socket.gethostname())))).split(",")[0]


def kubeconfig(host, ca_file, pair):
    return yaml.safe_dump(
        {
            "clusters": [
                {"name": "a", "cluster": {"server": f"https://{host}:6443", "certificate-authority": str(ca_file)}}
            ],
            "users": [{"name": "a", "user": {"client-certificate": f"{pair}.crt", "client-key": f"{pair}.key"}}],
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "current-context": "a",
        }
    )


def retrying(attempt):
    while True:
        try:
            return attempt()
        except (Retry, OSError) as error:
            print(f"Waiting to retrieve agent configuration; server is not ready: {error}")
            time.sleep(2)


class KubeletHealth(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()


def serve_kubelet_port():
    context, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ThreadingHTTPServer(("", 10250), KubeletHealth)
    context.load_cert_chain(AGENT / "client-kubelet.crt", AGENT / "client-kubelet.key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def be_node(config, url, token, roles):
    name, host = config.get("node-name", socket.gethostname()).lower(), urlsplit(url).hostname
    password = Path("/etc/rancher/node/password")
    if not password.exists():
        write(password, os.urandom(16).hex())
    pair = retrying(
        lambda: Client(url, token, "node").get("client-kubelet.crt", Name=name, Password=password.read_text())
    )
    write_pair(AGENT / "client-kubelet", pair)
    write(AGENT / "kubelet.kubeconfig", kubeconfig(host, AGENT / "server-ca.crt", AGENT / "client-kubelet"))
    serve_kubelet_port()

    words = [
        [f"--{key}", "********" if "token" in key else str(item)]
        for key, value in config.items()
        for item in as_list(value)
    ]
    taints = [re.fullmatch(r"([^=:]+)=?(.*):(\w+)", text).groups() for text in as_list(config.get("node-taint", []))]
    node = {
        "metadata": {
            "name": name,
            "labels": dict(text.split("=") for text in as_list(config.get("node-label", []))),
            "annotations": {
                f"{NAME}.io/node-args": json.dumps([sys.argv[1], *(word for pair in words for word in pair)])
            },
        },
        "spec": {"taints": [dict(zip(("key", "value", "effect"), taint, strict=True)) for taint in taints]},
    }
    # With its own certificate, so that the real API server applies its rules for kubelets.
    own = trusting(AGENT / "server-ca.crt", AGENT / "client-kubelet.crt", AGENT / "client-kubelet.key")
    status, answer = retrying(lambda: request(own, host, 6443, "POST", "/api/v1/nodes", node))
    if status not in (201, 409):
        sys.exit(f"kubelet exited: {answer}")
    if status == 409:
        backend("PATCH", f"/api/v1/nodes/{name}", {"metadata": {"labels": node["metadata"]["labels"]}})
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    if roles:
        backend(
            "PATCH",
            f"/api/v1/nodes/{name}",
            {"metadata": {"labels": {f"node-role.kubernetes.io/{role}": "true" for role in roles}}},
        )
    while True:
        ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": time.strftime("%FT%TZ", time.gmtime())}
        status = {"conditions": [ready], "addresses": [{"type": "InternalIP", "address": own_ip(config)}]}
        beat = {"status": {**status, "nodeInfo": {"kubeletVersion": VERSION, "bootID": boot_id}}}
        retrying(lambda beat=beat: request(own, host, 6443, "PATCH", f"/api/v1/nodes/{name}/status", beat))
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.sendto(b"READY=1", os.environ["NOTIFY_SOCKET"])
        time.sleep(10)


def rotate():
    for path in list(AGENT.glob("client-kubelet.*")):
        write(AGENT / f"tls-{time.time():.0f}" / path.name, path.read_text())
        path.unlink()


def main():
    sys.stdout.reconfigure(line_buffering=True)
    if sys.argv[1] == "--version":
        return print(f"{NAME} version {VERSION} (stand-in)")
    if sys.argv[1] == "kubectl":
        return os.execvp("kubectl", sys.argv[1:])
    if sys.argv[1:3] == ["certificate", "rotate"]:
        return rotate()
    config = read_config()
    if config.get("cloud-provider-name") == "aws" or config.get("node-name-from-cloud-provider-metadata"):
        # The real one asks the metadata service, and takes this where none answers.
        config["node-name"] = socket.getfqdn()
    if "node-external-ip" in config and config.keys() & {"cloud-provider-name", "cloud-provider-config"}:
        sys.exit("can't set node-external-ip while using cloud provider")
    if config.get("profile") == "cis":
        subprocess.run(["grep", "-qr", "kernel.panic=10", "/etc/sysctl.d"], check=True)
        subprocess.run(["getent", "passwd", "etcd" if sys.argv[1] == "server" else "root"], check=True)
    return be_server(config) if sys.argv[1] == "server" else be_node(config, config["server"], config["token"], [])


if __name__ == "__main__":
    main()
