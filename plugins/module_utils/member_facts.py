"""One read-only look at a member: who it is, how it is set up, and when its certificates end."""

from __future__ import annotations

import glob
import os
import socket
import time
from contextlib import suppress
from pathlib import Path

from . import control_plane, etcd, host_facts, identity, kubelet_settings, rancher_folder, scripts
from .digests import digest_of_part
from .errors import JoinError
from .files import read_text
from .layout import CLAIM, KUBEADM_FLAGS, UPGRADE_MARK
from .member_protocol import Certificate, ExpectedFiles, MemberFacts, MemberRequest
from .protocol import EtcdFiles, EtcdMember


def look(request: MemberRequest) -> MemberFacts:
    host_facts.require_root()
    layout = request["layout"]
    rancher_folder.require_as_stated(layout)
    is_kubeadm = layout["service"] == "kubelet"
    return MemberFacts(
        hostname=socket.gethostname(),
        identity=identity.claimed(layout),
        claim=read_text(CLAIM).strip(),
        addresses=host_facts.addresses(),
        product_uuid=host_facts.product_uuid(),
        machine_id=host_facts.machine_id(),
        leftovers=list(filter(os.path.lexists, layout["leftovers"])),
        boot_id=host_facts.boot_id(),
        time=time.time(),
        busy_with=scripts.busy_with(),
        kubelet_words=kubelet_settings.running_words() if is_kubeadm else None,
        flags_file=read_text(KUBEADM_FLAGS) if is_kubeadm else "",
        differing=[each["setting"] for each in request["expected"] if _differs(each)],
        certificates=_certificates(request),
        control_plane=control_plane.look({})["facts"] if is_kubeadm else None,
        etcd=_etcd_members(request["etcd"]),
        upgrade=read_text(UPGRADE_MARK).strip(),
    )


def _differs(expected: ExpectedFiles) -> bool:
    paths = filter(os.path.isfile, glob.glob(expected["pattern"]))
    found = {path: digest_of_part(Path(path).read_bytes(), expected["part"]) for path in paths}
    return {path: digest for path, digest in found.items() if digest} != expected["digests"]


def _certificates(request: MemberRequest) -> list[Certificate]:
    users = {**request["certificates"], identity.kubelet_pair(request["layout"])[0]: "kubelet"}
    return [Certificate(path=path, pem=pem, user=u) for path, u in users.items() if (pem := identity.certificate(path))]


def _etcd_members(files: EtcdFiles | None) -> list[EtcdMember] | None:
    with suppress(JoinError):
        return etcd.members(files) if files and os.path.exists(files["pair"][0]) else None
    return None
