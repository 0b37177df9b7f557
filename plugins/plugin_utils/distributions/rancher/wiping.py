"""What a wipe takes from an RKE2 or k3s host."""

from glob import escape

from ....module_utils.protocol import Wipe
from ... import shell
from ...model import Host
from .base_config import data_dir_of
from .checks import ETCD_DATA, NODE_PASSWORD
from .flavours import Flavour


def _script(flavour: Flavour, host: Host, *command: str) -> str:
    variables = shell.variables(rancher=flavour.name, rancher_data=data_dir_of(flavour, host))
    return shell.program(variables | shell.functions(__file__, "reset.sh"), shell.call(*command))


def fence_script(flavour: Flavour, host: Host) -> str:
    return _script(flavour, host, "rancher_fence", flavour.units[0])


def wipe(flavour: Flavour, host: Host) -> Wipe:
    data_dir, admin = data_dir_of(flavour, host), flavour.kubeconfig
    data = escape(data_dir)
    secret = (
        "agent/*.key",
        "agent/tls-[0-9]*",
        "server/tls/*.key",
        "server/tls/etcd/*.key",
        "server/cred/*",
        "server/*token",
        ETCD_DATA,
    )
    return Wipe(
        stop=_script(flavour, host, "rancher_stop", *flavour.units),
        reset=_script(flavour, host, "rancher_reset"),
        keys=[admin, NODE_PASSWORD, f"{flavour.config_dir}/config.yaml", *(f"{data}/{path}" for path in secret)],
        folders=[f"{data}/server", f"{data}/agent/etc", f"{data}/agent/pod-manifests", "/etc/rancher/node"],
        own_mounts=[f"{data_dir}/server/db{below}" for below in ("", "/etcd", "/snapshots")],
        admin_kubeconfigs=[admin],
        programs=[],
        kept=[f"{data}/snapshots-until-*", f"{data}/server/db/snapshots"],
        searched=[flavour.config_dir],
        of_control_plane=[f"{data}/{ETCD_DATA}", f"{data}/server/token"],
    )
