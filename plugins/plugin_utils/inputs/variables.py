"""Every `kubejoin_*` variable, declared once. Validation, role argument specs and the reference follow from it."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

from ...module_utils import leaving_rules
from ...module_utils.errors import refuse, within
from .. import addresses, pki
from . import cloud_config, documents, formats, network, network_config, provisioning, readers
from .formats import Version
from .manifests import Manifest
from .manifests import reader as manifests_reader
from .network import Endpoint
from .network_config import Device
from .provisioning import Command, Disk, File, Filesystem, Mount, Ntp, ReadFile, User
from .readers import Reader, list_of, one_of
from .registries import read as read_registries

PREFIX = "kubejoin_"


@dataclass(frozen=True)
class Variable:
    kind: str  # Ansible's name for the type; raw where a failed check must not print the value
    description: str
    reader: Callable[[ReadFile], Reader[Any]]
    default: Any  # as a user would write it
    cluster_wide: bool


def _reading_files[T](
    reader: Callable[[ReadFile], Reader[T]],
    kind: str,
    description: str,
    default: Any = None,
    cluster_wide: bool = False,
) -> Any:
    value = None if default is None else reader(lambda path: b"")(default, "")
    metadata = {"variable": Variable(kind, description, reader, default, cluster_wide)}
    return field(default_factory=lambda: value, repr=False, metadata=metadata)


def _variable[T](
    reader: Reader[T], kind: str, description: str, default: Any = None, cluster_wide: bool = False
) -> Any:
    return _reading_files(lambda _: reader, kind, description, default, cluster_wide)


def _file_of[T](parse: Callable[[bytes], T]) -> Callable[[ReadFile], Reader[T]]:
    def reader(read_file: ReadFile) -> Reader[T]:
        def read(value: Any, path: str) -> T:
            name = readers.line(value, path)
            with within(f"{path} ({name})"):
                return parse(read_file(name))

        return read

    return reader


def _documents_of(source: str | bytes) -> list[Any]:
    found = documents.load_all(source)
    if not found:
        raise refuse("holds no document", "fill it in, or remove the setting")
    return found


def _documents(value: Any, path: str) -> list[Any]:
    if isinstance(value, str):
        with within(path):
            return _documents_of(value)
    return list_of(readers.mapping)(value, path) if isinstance(value, list) else [readers.mapping(value, path)]


def _one_document(value: Any, path: str) -> dict[str, Any]:
    with within(path):
        return readers.mapping(documents.load_one(value) if isinstance(value, str) else value, "")


def _count(value: Any, path: str) -> int:
    """`-e name=2` gives text."""
    is_digits = isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 10
    return readers.integer(1, 1000)(int(value) if is_digits else value, path)


def _maintenance_command(value: Any, path: str) -> Command:
    return provisioning.command(readers.scalar_text(value, path), path)


def _flag_values(value: Any, path: str) -> list[str]:
    given = value if isinstance(value, list) else [value]
    return [formats.flag_value(readers.scalar_text(entry, path), path) for entry in given]


_url = readers.matching(
    r"(?:https?|file)://[-A-Za-z0-9._~:/@%+=\[\]]+",
    "an http, https or file URL",
    secret=True,
    base=lambda value, path: readers.trimmed(value, path).rstrip("/"),
)
_batch = readers.matching(
    r"[1-9][0-9]{0,3}|(?:100|[1-9][0-9]?)%",
    "a number of workers, or a percentage such as 10%",
    base=readers.scalar_text,
)
_commands = list_of(provisioning.command)
_host_names = readers.comma_list_of(readers.line)


def _hosts_or_groups(value: Any, path: str) -> list[str]:
    if isinstance(value, str) and value.rstrip().endswith(","):
        raise refuse("ends in a comma: -e drops what follows a space", "write the list with no spaces", path)
    return _host_names(value, path)


@dataclass(frozen=True)
class Settings:
    """One host's variables, checked. A variable that is unset, null or empty text has its default."""

    via: str = _variable(
        one_of("ssh", "cloud-init", "ignition"),
        "str",
        "How the join reaches the host: `ssh` joins it now; `cloud-init` and `ignition` write its user-data.",
        "ssh",
    )
    distribution: str | None = _variable(
        one_of("kubeadm", "rke2", "k3s", "openshift"),
        "str",
        "`kubeadm`, `rke2`, `k3s` or `openshift`. Detected from a live cluster or a version, else `kubeadm`.",
        cluster_wide=True,
    )
    control_plane_group: str = _variable(
        readers.line, "str", "The inventory group of control planes.", "kube_control_plane", cluster_wide=True
    )
    worker_group: str = _variable(
        readers.line, "str", "The inventory group of workers.", "kube_node", cluster_wide=True
    )
    kubeconfig: str | None = _variable(
        readers.line,
        "str",
        "Reach the cluster from the controller, with this file and the controller's kubectl, "
        "instead of over SSH through a control plane.",
        cluster_wide=True,
    )
    endpoint: Endpoint | None = _variable(
        network.endpoint,
        "str",
        "The cluster's stable API address, as `host` or `host:port`. With the version, the CA and a token it declares "
        "the cluster, and no control plane is contacted.",
        cluster_wide=True,
    )
    kubernetes_version: Version | None = _variable(
        formats.version, "str", "The cluster's version, quoted. A live cluster must agree.", cluster_wide=True
    )
    ca_cert: pki.Authority | None = _variable(
        pki.authority, "str", "The cluster's CA certificate as PEM. A live cluster must agree.", cluster_wide=True
    )
    ca_cert_file: pki.Authority | None = _reading_files(
        _file_of(lambda data: pki.authority(documents.decode(data), "")),
        "str",
        "A file that holds the CA certificate.",
        cluster_wide=True,
    )
    token: str | None = _variable(
        readers.trimmed, "raw", "A join token of your own, which is never revoked. By default each host gets a new one."
    )
    certificate_key: str | None = _variable(
        formats.certificate_key,
        "raw",
        "The key of the certificates uploaded to the cluster, for control planes. Made for you in a live run.",
        cluster_wide=True,
    )
    kubeadm_version: Version | None = _variable(
        formats.version, "str", "The kubeadm of the boot image, where it differs from the cluster's version."
    )
    pki_dir: str | None = _variable(
        readers.line,
        "str",
        "A copy of a control plane's certificates folder. Control planes get the shared certificates and keys from it.",
        cluster_wide=True,
    )
    embed_lasting_secrets: bool = _variable(
        readers.boolean, "bool", "Allow secrets that never expire, such as CA keys, into user-data.", False
    )
    registration_method: str | None = _variable(
        addresses.method,
        "str",
        "Which address the node dials to join: `control-plane-endpoint` (the default), `internal-first`, "
        "`internal-only-ips`, `external-only-ips` or `address`.",
    )
    registration_address: Endpoint | None = _variable(
        network.endpoint, "str", "The `host` or `host:port` for the method `address`."
    )
    node_name: str | None = _variable(
        formats.node_name_or_expression, "str", "The name of the Node. With cloud-init it may use instance data."
    )
    node_name_from: str | None = _variable(
        one_of("hostname", "inventory", "metadata"),
        "str",
        "Where the name comes from otherwise: `hostname` (the default over SSH), `inventory` (the default at first "
        "boot) or `metadata` (the default at first boot with a cloud provider, or in a pool).",
    )
    node_ip: tuple[str, ...] | None = _variable(
        network.node_ips,
        "raw",
        "The node's address, or two for dual stack. By default Kubespray's `ip`, the one static address in "
        "`kubejoin_network`, or the source address of its route to the cluster.",
    )
    node_cidr: tuple[str, ...] | None = _variable(
        network.cidrs, "raw", "Use the node's address in this network, or in two for dual stack."
    )
    node_interface: str | None = _variable(
        readers.matching(r"[-A-Za-z0-9_.@]{1,15}", "the name of a network interface"),
        "str",
        "Use the node's address on this interface.",
    )
    external_ip: str | None = _variable(
        network.node_ip,
        "str",
        "The node's external address: for the registration methods of a declared cluster, and `node-external-ip` on "
        "RKE2 and k3s.",
    )
    pool: bool = _variable(
        readers.boolean,
        "bool",
        "This entry stands for any number of workers that boot from one user-data. They are named at boot, are never "
        "awaited, and their token is not revoked on use. Needs `kubejoin_user_data_ttl`.",
        False,
    )
    labels: dict[str, str] = _variable(
        formats.labels,
        "dict",
        "Labels of the Node. Those that a kubelet may not set go through the API afterwards.",
        {},
    )
    taints: list[dict[str, str]] | None = _variable(
        readers.comma_list_of(formats.taint),
        "raw",
        "Taints, as `key=value:Effect` or as mappings. A control plane keeps its own beside them; `[]` means none.",
    )
    kubelet_args: dict[str, list[str]] = _variable(
        readers.mapping_of(formats.kubelet_flag, _flag_values),
        "dict",
        "Kubelet flags, without their dashes. A list of values repeats the flag.",
        {},
    )
    kubeadm_patches: list[dict[str, Any]] = _variable(
        list_of(provisioning.patch),
        "raw",
        "kubeadm patches: a list of `target`, `patch` and `type` (`strategic`, the default, `merge` or `json`).",
        [],
    )
    distribution_config: list[Any] | None = _variable(
        _documents,
        "raw",
        "The distribution's own file (a JoinConfiguration, or `config.yaml`), as a mapping or as text: the base, "
        "which the other variables override.",
    )
    distribution_config_file: list[Any] | None = _reading_files(
        _file_of(_documents_of), "str", "A file that holds that base. It may have several documents."
    )
    registries: dict[str, Any] | None = _variable(
        read_registries,
        "raw",
        "Image registries' mirrors, CAs and passwords, in the form of RKE2's and k3s's `registries.yaml`, as a mapping "
        "or as text. Under kubeadm it configures containerd.",
    )
    vip: bool = _variable(
        readers.boolean,
        "bool",
        "For a new cluster: float the address of `kubejoin_endpoint` among the control planes, with keepalived.",
        False,
        cluster_wide=True,
    )
    manifests: list[Manifest] = _reading_files(
        manifests_reader,
        "raw",
        "For a new cluster: files, or `{url, sha256}`, to apply once and in order, such as a network plugin.",
        [],
        cluster_wide=True,
    )
    prepare: bool = _variable(readers.boolean, "bool", "Install and configure what a joining host lacks.", False)
    mirror: str | None = _variable(
        _url, "str", "Install from this URL in place of the distribution's own releases or package repository."
    )
    repository_key: str | None = _variable(
        readers.matching(r"(?s).*-----BEGIN PGP PUBLIC KEY BLOCK-----.*", "an armoured public key", secret=True),
        "str",
        "The armoured key that the package repository must be signed with. By default it is fetched from there.",
    )
    airgap_dir: str | None = _variable(
        readers.line, "str", "Install from this folder on the controller, over SSH, and from no network."
    )
    files: list[File] = _reading_files(
        provisioning.files,
        "raw",
        "Files to write first: a list of `path`, `content` or `src`, `owner`, `mode` (quoted), `encoding` "
        "(`base64`, `gzip` or `gzip+base64`: how the content is already encoded), `append` and `instance_data`.",
        [],
    )
    boot_commands: list[Command] = _variable(_commands, "raw", "Shell lines to run early in every boot.", [])
    pre_commands: list[Command] = _variable(
        _commands,
        "raw",
        "Shell lines to run before the join. `{run: line, instance_data: true}` fills in cloud-init's instance data.",
        [],
    )
    post_commands: list[Command] = _variable(_commands, "raw", "Shell lines to run after the join is verified.", [])
    users: list[User] = _variable(
        list_of(provisioning.user),
        "raw",
        "First boot only. A list of `name`, `gecos`, `groups`, `home_dir`, `inactive`, `shell`, `passwd` (a hash), "
        "`primary_group`, `lock_password`, `sudo` and `ssh_authorized_keys`.",
        [],
    )
    ntp: Ntp | None = _variable(provisioning.ntp, "dict", "First boot only. `enabled` and `servers`.")
    disks: list[Disk] = _variable(
        list_of(provisioning.disk),
        "list",
        "First boot only. A list of `device`, `table_type`, `overwrite`, and either `layout` or `disk_layout` "
        "(a list of `percentage` and `partition_type`).",
        [],
    )
    filesystems: list[Filesystem] = _variable(
        list_of(provisioning.filesystem),
        "list",
        "First boot only. A list of `device`, `filesystem`, `label`, `partition`, `overwrite`, "
        "`replace_fs` and `extra_opts`.",
        [],
    )
    mounts: list[Mount] = _variable(
        list_of(provisioning.mount), "list", "First boot only. A list of fstab lines, each a list of 2 to 6 fields.", []
    )
    cloud_config: dict[str, Any] | None = _variable(
        cloud_config.read,
        "raw",
        "More cloud-config, as a mapping or as text. It adds to the join, and can displace nothing.",
    )
    ignition_config: dict[str, Any] | None = _variable(
        _one_document, "raw", "More Ignition, as a mapping or as text. It adds to the join, and can displace nothing."
    )
    network: list[Device] | None = _variable(
        network_config.read,
        "raw",
        "First boot only. The machine's network, in cloud-init's version 2 format, as a mapping or as text.",
    )
    os_family: str | None = _variable(
        one_of("debian", "rhel", "flatcar", "fedora-coreos"),
        "str",
        "First boot only. `debian`, `rhel`, `flatcar` or `fedora-coreos`. The user-data then carries only that "
        "system's steps.",
    )
    platform: str | None = _variable(
        one_of("aws", "azure", "gcp", "openstack", "hetzner", "digitalocean", "vsphere", "nocloud", "proxmox"),
        "str",
        "Fit the user-data to the size limit and encoding of `aws`, `azure`, `gcp`, `openstack`, `hetzner`, "
        "`digitalocean` or `vsphere`. `nocloud` also writes `cidata.iso`, and `proxmox` writes snippets.",
    )
    output_dir: str = _variable(
        readers.line,
        "str",
        "Where user-data is written, from the current directory.",
        "kubejoin-out",
        cluster_wide=True,
    )
    report: str | None = _variable(
        readers.line,
        "str",
        "A path on the controller for the run's result as JSON. It is written on failure and in check mode too.",
        cluster_wide=True,
    )
    parallel: int = _variable(
        _count,
        "int",
        "How many workers may be joining at once, whatever `--forks` is.",
        50,
        cluster_wide=True,
    )
    token_ttl: int = _variable(formats.whole_seconds, "str", "How long a token for a join over SSH lives.", "15m")
    user_data_ttl: int | None = _variable(
        formats.whole_seconds, "str", "How long the credentials in user-data live. By default 2h."
    )
    join_timeout: int = _variable(
        formats.whole_seconds, "str", "How long a join, the wait for Ready, a drain or a reboot may take.", "15m"
    )
    drain_allow: list[str] = _variable(
        readers.comma_list_of(one_of(*leaving_rules.DRAIN_COSTS)),
        "raw",
        "What a drain may cost: a list of `emptydir` (that data is deleted), `unmanaged-pods` (pods with no controller "
        "are deleted) and `local-volumes` (pods leave their volumes behind). By default, none of them.",
        [],
    )
    batch: str = _variable(
        _batch,
        "raw",
        "How many workers an update may have out of service at once: a number, or a percentage of the inventory's "
        "workers. At least one.",
        "10%",
        cluster_wide=True,
    )
    maintenance_commands: list[Command] = _variable(
        list_of(_maintenance_command),
        "raw",
        "Shell lines to run while a host is drained for a reboot or an upgrade.",
        [],
    )
    wait_for_first_boot: bool = _variable(
        readers.boolean, "bool", "After writing the user-data, wait until the machine has booted and joined.", False
    )
    create: list[str] | None = _variable(
        _host_names,
        "raw",
        "The control plane on which to create a new cluster. For one run: refused in an inventory.",
        cluster_wide=True,
    )
    replace: list[str] | None = _variable(
        _host_names,
        "raw",
        "Hosts whose dead or re-imaged Node is to be taken out, and which are then wiped and joined again. For one "
        "run: refused in an inventory.",
        cluster_wide=True,
    )
    remove: list[str] | None = _variable(
        _host_names,
        "raw",
        "Hosts to drain, wipe and take out, with the playbook `remove_nodes` or the role `remove`. For one run: "
        "refused in an inventory.",
        cluster_wide=True,
    )
    reboot: list[str] | None = _variable(
        _hosts_or_groups,
        "raw",
        "Hosts or groups that `update_nodes` drains and reboots in turn. For one run: refused in an inventory.",
        cluster_wide=True,
    )
    renew: list[str] | None = _variable(
        _hosts_or_groups,
        "raw",
        "Hosts or groups whose certificates `update_nodes` renews. For one run: refused in an inventory.",
        cluster_wide=True,
    )
    upgrade: Version | None = _variable(
        formats.release,
        "str",
        "The release to which `update_nodes` upgrades a kubeadm cluster. For one run: refused in an inventory.",
        cluster_wide=True,
    )

    @property
    def stops_nodes(self) -> bool:
        return bool(self.reboot or self.renew or self.upgrade)

    @property
    def leaving(self) -> list[str]:
        return [*(self.replace or ()), *(self.remove or ())]

    @property
    def has_own_setup(self) -> bool:
        """Whether the user's commands may change the host between the probe and the join."""
        return bool(self.boot_commands or self.pre_commands)

    @property
    def authority(self) -> pki.Authority | None:
        return self.ca_cert or self.ca_cert_file

    @property
    def base_documents(self) -> list[Any] | None:
        return self.distribution_config or self.distribution_config_file


VARIABLES: dict[str, Variable] = {entry.name: entry.metadata["variable"] for entry in fields(Settings)}
EXCLUSIVE = (
    ("ca_cert", "ca_cert_file"),
    ("certificate_key", "pki_dir"),
    ("mirror", "airgap_dir"),
    ("create", "replace", "remove"),
    ("renew", "upgrade"),
    ("distribution_config", "distribution_config_file"),
    ("node_ip", "node_cidr", "node_interface"),
)
# Consent to found, stop or destroy is given for one run, and must not linger in an inventory. Each has its operation.
CONSENTS = {"create": "join", "replace": "join", "remove": "remove"} | dict.fromkeys(
    ("reboot", "renew", "upgrade"), "update"
)
