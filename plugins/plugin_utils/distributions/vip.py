"""The virtual address: keepalived floats the endpoint's address among the control planes whose API server is ready."""

import ipaddress
import json
from collections.abc import Sequence

from ...module_utils.errors import refuse
from ...module_utils.layout import CLAIM
from ...module_utils.protocol import Json
from .. import shell
from ..inputs import network
from ..model import Bootstrap, Cluster, NodeSpec, ScriptStep
from . import artifacts

FORMAT = 1
_NAME = "kubejoin-vip"
RECORD = f"/api/v1/namespaces/kube-system/configmaps/{_NAME}"
# On the Nodes that can hold it.
LABEL = "kubejoin.nodes/vip"
_CONFIG, _CA = "/etc/keepalived/kubejoin.conf", "/etc/keepalived/kubejoin-ca.crt"
# SELinux confines keepalived's scripts anywhere else.
_CHECK = "/usr/libexec/keepalived/kubejoin-check"
_UNIT = f"/etc/systemd/system/{_NAME}.service"
# For a wipe.
REMOVAL = f"[ ! -e {_UNIT} ] || systemctl -q disable --now {_NAME}; rm -f {_UNIT} {_CONFIG} {_CA} {_CHECK}\n"

# Apart from any keepalived that the host has of its own.
_UNIT_TEXT = f"""[Unit]
Description=The cluster's virtual address
Wants=network-online.target
After=network-online.target

[Service]
ExecStart=@KEEPALIVED@ --dont-fork --vrrp --use-file {_CONFIG} --pid /run/keepalived-kubejoin.pid \\
  --vrrp_pid /run/keepalived-kubejoin-vrrp.pid
# Were keepalived killed, two hosts would have the address.
ExecStopPost=-/usr/bin/env ip address delete {{address}} dev @INTERFACE@
KillMode=mixed
Restart=always
RestartSec=2

[Install]
WantedBy=multi-user.target
"""
_CONFIG_TEXT = """# Written by kubejoin.nodes.
global_defs {{
  enable_script_security
  script_user root
}}
vrrp_script serves {{
  script "{check}"
  interval 1
  timeout 4
  fall 3
  init_fail
}}
vrrp_instance kubejoin {{
  state BACKUP
  nopreempt
  interface @INTERFACE@
  virtual_router_id {router}
  advert_int 1
  garp_master_refresh 10
{version}
  virtual_ipaddress {{
    {address}
  }}
  track_script {{
    serves
  }}
}}
"""
_CHECK_TEXT = """#!/bin/sh
# Whether this host may hold the address: while it founds the cluster, or if its own API server is ready.
if grep -qs '^{pin} founder ' {claim} && ! grep -qsx settled {claim}; then exit 0; fi
ask() {{ curl -q -sf --noproxy '*' -m 1.5 -o /dev/null --cacert {ca} \\
  --connect-to ::127.0.0.1:{port} "$@" https://kubernetes/readyz; }}
ask {pair} || ask
"""


def record(address: str) -> bytes:
    """By which later runs know of it."""
    metadata, data = {"name": _NAME, "namespace": "kube-system"}, {"format": str(FORMAT), "address": address}
    return json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}).encode()


def recorded(found: Json | None) -> str:
    data = (found or {}).get("data") or {}
    if found and not (data.get("format") == str(FORMAT) and network.as_ip(data.get("address", ""))):
        cause = f"the ConfigMap kube-system/{_NAME} was written by a newer release, or edited"
        raise refuse(cause, "upgrade this collection, or restore it")
    return network.as_ip(data.get("address", "")) or ""


def beside(address: str) -> str:
    """Another of its network, to look a route up with: the route to an address that a host holds leads to itself."""
    parsed = ipaddress.ip_address(address)
    return str(parsed + 1 if int(parsed) % 4 < 2 else parsed - 1)


def _library(cluster: Cluster) -> shell.Library:
    variables = shell.variables(kubejoin_vip=cluster.vip, kubejoin_vip_family=network.family(cluster.vip))
    return variables | shell.functions(__file__, "vip.sh")


def _staged(cluster: Cluster, port: int, kubelet_pair: Sequence[str]) -> artifacts.Staging:
    parsed, pin = ipaddress.ip_address(cluster.vip), cluster.authority.pins[0]
    address = f"{parsed}/{parsed.max_prefixlen}"
    # Clusters differ in their router's id within a /24, and beyond that in this word, which is no secret.
    version_2 = f"  version 2\n  authentication {{\n    auth_type PASS\n    auth_pass {pin[-8:]}\n  }}"
    config = _CONFIG_TEXT.format(
        check=_CHECK,
        router=parsed.packed[-1] or 255,
        version=version_2 if parsed.version == 4 else "  version 3",
        address=address,
    )
    pair = shell.call("--cert", kubelet_pair[0], "--key", kubelet_pair[1])
    staging = artifacts.Staging()
    staging.place(config, _CONFIG, 0o644)
    staging.place(cluster.authority.pem, _CA, 0o644)
    staging.place(_CHECK_TEXT.format(pin=pin, claim=CLAIM, ca=_CA, port=port, pair=pair), _CHECK, 0o755)
    staging.place(_UNIT_TEXT.format(address=address), _UNIT, 0o644)
    return staging


def part(spec: NodeSpec, cluster: Cluster, port: int, kubelet_pair: Sequence[str]) -> Bootstrap:
    """Its `preparation` comes before any change. Its `steps` follow the API server's start, or begin a founding."""
    if not (cluster.vip and spec.host.is_control_plane):
        return Bootstrap()
    staging, founds = _staged(cluster, port, kubelet_pair), spec.host.founds
    installing = ScriptStep("prepare: keepalived", "kubejoin_vip_install", "Install it, if it is lacking.")
    checks = "kubejoin_vip_check_host" + "; kubejoin_vip_check_free" * founds
    checking = ScriptStep(
        "check the virtual address", checks, "It must be on this host's network, and no machine's own."
    )
    then = "kubejoin_wait kubejoin_vip_is_held" if founds else "kubejoin_vip_check_standby"
    starting = ScriptStep(
        "start keepalived",
        artifacts.lines([*["kubejoin_claim"] * founds, *staging.commands, "kubejoin_vip_start", then]),
        "Take the address." if founds else "Stand by, without taking the address from its holder.",
    )
    return Bootstrap(
        files=tuple(staging.files),
        library=_library(cluster),
        preparation=(*[installing] * spec.settings.prepare, checking),
        steps=(starting,),
    )


def handing_over(cluster: Cluster) -> Bootstrap:
    step = ScriptStep("hand the address over", "kubejoin_vip_hand_over", "If this host holds it.")
    return Bootstrap(library=_library(cluster), steps=(step,))
