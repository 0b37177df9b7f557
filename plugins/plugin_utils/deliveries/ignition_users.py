"""Users and their groups, in Ignition's terms."""

from ...module_utils.layout import HOME
from ...module_utils.protocol import Json
from .. import shell
from ..inputs.provisioning import File, User

_GROUPS_SCRIPT = f"{HOME}/groups.sh"
# Fedora CoreOS and Flatcar have these in /etc/group.
_IN_ETC = {"root", "wheel", "sudo", "docker", "systemd-journal", "core"}
# They keep these under /usr, where Ignition's useradd does not look, and its failure stops the boot.
_UNDER_USR = {
    *("adm", "users", "nobody", "daemon", "bin", "sys", "disk", "kvm", "tty", "dialout", "input", "audio", "video"),
    *("render", "cdrom", "tape", "lp", "kmem", "utmp"),
}


def is_late(group: str | None) -> bool:
    """Whether only the booted system knows it."""
    return group in _UNDER_USR


def translate(users: list[User]) -> tuple[Json, list[File], File | None]:
    """The section `passwd`, the sudo rules, and a script for the memberships that must wait for the boot."""
    # useradd makes the group of a user's own name, and fails on any other that is missing. Ignition, until 2.26,
    # fails on one that is there.
    groups = {name for user in users for name in (*(user.groups or ()), user.primary_group) if name}
    groups -= {user.name for user in users if not user.primary_group or is_late(user.primary_group)}
    passwd = {"users": list(map(_user, users)), "groups": [{"name": n} for n in sorted(groups - _IN_ETC - _UNDER_USR)]}
    # sudo skips a file whose name has a dot.
    rules = [
        File(f"/etc/sudoers.d/kubejoin-{user.name.replace('.', '%')}", f"{user.name} {user.sudo}\n".encode(), 0o440)
        for user in users
        if user.sudo
    ]
    late = [
        shell.call("kubejoin_add_to_group", user.name, group, option)
        for user in users
        for group, option in ((user.primary_group, "--gid"), *((each, "-aG") for each in user.groups or ()))
        if is_late(group)
    ]
    code = "\n".join(["set -e", *late, f"rm {_GROUPS_SCRIPT}\n"])
    script = File(_GROUPS_SCRIPT, shell.program(shell.functions(__file__, "groups.sh"), code).encode(), 0o600)
    return passwd, rules, script if late else None


def _user(user: User) -> Json:
    return {
        "name": user.name,
        "gecos": user.gecos,
        "groups": list(dict.fromkeys(name for name in user.groups or () if name != user.name and not is_late(name))),
        "homeDir": user.home_dir,
        "shell": user.shell,
        "passwordHash": user.passwd and (f"!{user.passwd}" if user.lock_password else user.passwd),
        "primaryGroup": None if is_late(user.primary_group) else user.primary_group,
        "sshAuthorizedKeys": list(dict.fromkeys(user.ssh_authorized_keys or ())),
    }
