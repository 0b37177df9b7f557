"""Reading the user's own cloud-config. cloud-init passes over whatever it does not know."""

import difflib
from typing import Any

from ...module_utils.errors import Problem, raise_all, refuse, within
from ...module_utils.protocol import Json
from . import documents, readers

# Of cloud-init 25.1's schema.
_KEYS = frozenset(
    [
        "allow_public_ssh_keys",
        "ansible",
        "apk_repos",
        "apt",
        "apt_pipelining",
        "apt_reboot_if_required",
        "apt_update",
        "apt_upgrade",
        "authkey_hash",
        "autoinstall",
        "bootcmd",
        "byobu_by_default",
        "ca-certs",
        "ca_certs",
        "chef",
        "chpasswd",
        "cloud_config_modules",
        "cloud_final_modules",
        "cloud_init_modules",
        "create_hostname_file",
        "device_aliases",
        "disable_ec2_metadata",
        "disable_root",
        "disable_root_opts",
        "disk_setup",
        "drivers",
        "fan",
        "final_message",
        "fqdn",
        "fs_setup",
        "groups",
        "growpart",
        "grub-dpkg",
        "grub_dpkg",
        "hostname",
        "keyboard",
        "landscape",
        "launch-index",
        "locale",
        "locale_configfile",
        "lxd",
        "manage_etc_hosts",
        "manage_resolv_conf",
        "mcollective",
        "merge_how",
        "merge_type",
        "migrate",
        "mount_default_fields",
        "mounts",
        "no_ssh_fingerprints",
        "ntp",
        "output",
        "package_reboot_if_required",
        "package_update",
        "package_upgrade",
        "packages",
        "password",
        "phone_home",
        "power_state",
        "prefer_fqdn_over_hostname",
        "preserve_hostname",
        "puppet",
        "random_seed",
        "reporting",
        "resize_rootfs",
        "resolv_conf",
        "rh_subscription",
        "rsyslog",
        "runcmd",
        "salt_minion",
        "snap",
        "spacewalk",
        "ssh",
        "ssh_authorized_keys",
        "ssh_deletekeys",
        "ssh_fp_console_blacklist",
        "ssh_genkeytypes",
        "ssh_import_id",
        "ssh_key_console_blacklist",
        "ssh_keys",
        "ssh_publish_hostkeys",
        "ssh_pwauth",
        "ssh_quiet_keygen",
        "swap",
        "system_info",
        "timezone",
        "ubuntu_advantage",
        "ubuntu_pro",
        "updates",
        "user",
        "users",
        "vendor_data",
        "version",
        "wireguard",
        "write_files",
        "yum_repo_dir",
        "yum_repos",
        "zypper",
    ]
)
_ELSEWHERE = {
    ("network", "ethernets", "bonds", "vlans", "bridges", "wifis", "config"): (
        "is a network configuration, which has no effect in user-data",
        "move it to kubejoin_network",
    ),
    ("ignition", "variant"): ("is Ignition or Butane", "use kubejoin_ignition_config, with kubejoin_via: ignition"),
    ("apiVersion", "kind"): ("is a Kubernetes object", "move it to kubejoin_distribution_config or kubejoin_files"),
    ("instance-id", "local-hostname"): ("is meta-data, which is written for you", "use kubejoin_node_name"),
    ("datasource_list",): ("is read only from the image's own /etc/cloud", "put it in the image"),
}
_OTHER_FORMATS = {
    "## template": ("is a Jinja template", "move what needs instance data to a file or command marked so"),
    "#!": ("is a script", "move its lines to kubejoin_pre_commands"),
    "#cloud-boothook": ("is a boothook", "move its lines to kubejoin_boot_commands"),
    "#include": ("is a list of URLs", "give the cloud-config that they hold"),
    "content-type:": ("is a MIME archive", "give its cloud-config here, and its scripts in kubejoin_pre_commands"),
}


def read(value: Any, path: str) -> Json:
    with within(path):
        if isinstance(value, str):
            start = value[:200].lstrip("\ufeff \r\n").lower()
            if why := next((why for header, why in _OTHER_FORMATS.items() if start.startswith(header)), None):
                raise refuse(*why)
            value = documents.load_one(value) if documents.load_all(value) else {}
        config = readers.mapping(value, "")
        misplaced = {why: key for keys, why in _ELSEWHERE.items() for key in reversed(keys) if key in config}
        raise_all(Problem(*why, key) for why, key in misplaced.items())
        meant = {key: difflib.get_close_matches(key[:100].lower(), _KEYS, 1, 0.85) for key in unknown_keys(config)}
        raise_all(Problem("unknown key", f"write {close[0]}", key) for key, close in meant.items() if close)
    return config


def unknown_keys(config: Json) -> list[str]:
    """An image may have modules of its own for them."""
    return [str(key) for key in config if key not in _KEYS]
