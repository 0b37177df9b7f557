"""What openshift-install leaves in its directory, as far as we edit it. Written here, since no installer can be had."""

import base64
import gzip
import hashlib
import json

import yaml

from tests import support

INFRASTRUCTURE = "/opt/openshift/manifests/cluster-infrastructure-02-config.yml"
USER_DATA = "/opt/openshift/openshift/99_openshift-cluster-api_{}-user-data-secret.yaml"
TLS_SECRET = "/opt/openshift/manifests/machine-config-server-tls-secret.yaml"


def encoded(content):
    return base64.b64encode(content if isinstance(content, bytes) else content.encode()).decode()


def file(path, text):
    return {
        "path": path,
        "mode": 0o600,
        "contents": {"source": f"data:text/plain;charset=utf-8;base64,{encoded(text)}"},
    }


def pointer(role, source=None):
    ca = {"source": file("", support.key_pair("root-ca").certificate)["contents"]["source"]}
    merge = [{"source": source or f"https://api-int.example.com:22623/config/{role}"}]
    return {
        "ignition": {
            "version": "3.2.0",
            "config": {"merge": merge},
            "security": {"tls": {"certificateAuthorities": [ca]}},
        }
    }


def bootstrap(dns_type="ClusterHosted"):
    balancers = {"dnsType": dns_type, "clusterHosted": {"ingressLoadBalancerIPs": ["10.0.0.9"]}}
    gcp = {"projectID": "project", "region": "region", "cloudLoadBalancerConfig": balancers}
    status = {
        "infrastructureName": "demo-x1",
        "apiServerInternalURI": "https://api-int.example.com:6443",
        "novel": "kept",
    }
    text = yaml.safe_dump(
        {"kind": "Infrastructure", "status": {**status, "platformStatus": {"type": "GCP", "gcp": gcp}}}
    ).encode()
    digest = {"hash": f"sha512-{hashlib.sha512(text).hexdigest()}"}
    contents = {"source": f"data:;base64,{encoded(gzip.compress(text))}", "compression": "gzip", "verification": digest}
    secret, old = yaml.safe_dump({"kind": "Secret", "metadata": {"name": "kept"}, "data": {}}), support.key_pair("old")
    files = [
        {"path": INFRASTRUCTURE, "contents": contents},
        file("/opt/openshift/tls/machine-config-server.crt", old.certificate),
        file("/opt/openshift/tls/machine-config-server.key", old.key),
        *(file(path, secret) for path in (TLS_SECRET, USER_DATA.format("master"), USER_DATA.format("worker"))),
    ]
    return {"ignition": {"version": "3.2.0"}, "storage": {"files": files}}


def install_directory(folder, **options):
    folder.mkdir()
    support.write_json(folder / "bootstrap.ign", bootstrap(**options))
    for role in ("master", "worker"):
        support.write_json(folder / f"{role}.ign", pointer(role))
    support.write_json(
        folder / ".openshift_install_state.json", {"*tls.RootCA": {"KeyRaw": encoded(support.key_pair("root-ca").key)}}
    )
    return folder


def run_module(folder, name, options, *arguments, **variables):
    """The run, and the module's result if it gave one."""
    keep = {
        "ansible.builtin.copy": {"content": "{{ result | to_json }}", "dest": "result.json"},
        "check_mode": False,
        "diff": False,
    }
    tasks = [{f"kubejoin.nodes.{name}": options, "register": "result"}, keep]
    site = support.write_json(folder / "site.yml", [{"hosts": "localhost", "gather_facts": False, "tasks": tasks}])
    run = support.ansible("ansible-playbook", site, *arguments, folder=folder, **variables)
    return run, json.loads((folder / "result.json").read_text()) if run.status == 0 else None
