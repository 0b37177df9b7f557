"""etcd, through the JSON gateway of a control plane's own member."""

from __future__ import annotations

import base64
import hashlib
import http.client
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

from . import direct
from .errors import Problem, raise_all, refuse
from .files import read_text
from .member_protocol import Health, MemberOfEtcd
from .protocol import EtcdFiles, EtcdMember, Json, NodeSummary, Nothing
from .quorum import pause_problems, survives, voters

# A member listens on the loopback address of its own family alone, which `localhost` need not name.
_LOOPBACKS = ("https://127.0.0.1:2379", "https://[::1]:2379")
_ELECTION_SECONDS = 6
_REMOVAL_SECONDS = 40
_PAUSE_SECONDS, _SNAPSHOT_SECONDS = 15, 120
_FAULTS = (OSError, ValueError, http.client.HTTPException)


def _request(files: EtcdFiles, url: str, path: str, body: Json | None, seconds: float) -> http.client.HTTPResponse:
    server, context = urlsplit(url), direct.trusting(read_text(files["ca"]), files["pair"])
    connection = http.client.HTTPSConnection(server.hostname or "", server.port, timeout=seconds, context=context)
    connection.request("POST", f"/v3/{path}", json.dumps(body or {}), {"Connection": "close"})
    return connection.getresponse()


def _post(files: EtcdFiles, url: str, path: str, body: Json | None = None) -> Json | None:
    """None where the member does not answer, or refuses."""
    try:
        with _request(files, url, path, body, direct.TIMEOUT) as response:
            reply: Json = json.load(response)
    except _FAULTS:
        return None
    return reply if response.status == 200 else None


def _post_locally(files: EtcdFiles, path: str, body: Json | None = None) -> Json | None:
    return next(filter(None, (_post(files, url, path, body) for url in _LOOPBACKS)), None)


def require_quorum(files: EtcdFiles) -> None:
    """Without a leader the API server only hangs, so say it at once."""
    deadline = time.monotonic() + _ELECTION_SECONDS
    while os.path.exists(files["ca"]) and (status := _post_locally(files, "maintenance/status")):
        if status.get("isLearner"):
            raise refuse("its etcd member does not vote yet", "finish its join from another control plane")
        if status.get("leader"):
            return
        if time.monotonic() > deadline:
            raise refuse(
                "etcd has no quorum, and no join or removal can fix that",
                "bring a dead control plane back, or restore etcd from its survivor or a snapshot",
            )
        time.sleep(0.5)


def member_names(files: EtcdFiles, control_planes: list[NodeSummary]) -> list[str] | None:
    """The names and peer addresses of all members. The others are asked only if this host's own member is gone."""
    ips = [each["address"] for node in control_planes for each in node["addresses"] if each["type"] == "InternalIP"]
    urls = [*_LOOPBACKS, *(f"https://{direct.host_and_port(ip, 2379)}" for ip in ips)]
    listed = next(filter(None, (_post(files, url, "cluster/member/list") for url in urls)), None)
    if listed is None:
        return None
    return [name for member in listed["members"] for name in (member.get("name", ""), *_peers(member))]


def _peers(member: Json) -> list[str]:
    return [urlsplit(peer).hostname or "" for peer in member.get("peerURLs", ())]


def members(files: EtcdFiles) -> list[EtcdMember]:
    listed = _post_locally(files, "cluster/member/list")
    if listed is None:
        raise refuse(
            "this control plane's etcd member does not answer", "fix it, or list a healthy control plane first"
        )

    def described(member: Json) -> EtcdMember:
        url = next(iter(member.get("clientURLs") or ()), "")
        status = (url and _post(files, url, "maintenance/status")) or {}
        is_itself = status.get("header", {}).get("member_id") == member["ID"]
        return {
            "id": member["ID"],
            "name": member.get("name", ""),
            "addresses": _peers(member),
            "url": url,
            "learner": bool(member.get("isLearner")),
            "healthy": is_itself and bool(status.get("leader")),
            "leads": is_itself and status.get("leader") == member["ID"],
            "version": status.get("version", ""),
        }

    with ThreadPoolExecutor() as pool:
        return list(pool.map(described, listed["members"]))


def remove(files: EtcdFiles, member_id: str) -> None:
    """Judged afresh before each try, since another run may be at work. Only the member list confirms it."""
    deadline = time.monotonic() + _REMOVAL_SECONDS
    while True:
        current = members(files)
        leaving = next((member for member in current if member["id"] == member_id), None)
        if leaving is None:
            return
        if time.monotonic() > deadline:
            cause = "refuses" if survives(current, member_id) else "would lose its quorum"
            raise refuse(
                f"etcd {cause} if the member {leaving['name'] or member_id} goes", "fix the other members first"
            )
        if not survives(current, member_id):
            time.sleep(1)
        elif leaving["leads"]:
            _pass_leadership(files, leaving, current)
        elif _post_locally(files, "cluster/member/remove", {"ID": member_id}) is None:
            time.sleep(1)  # for a few seconds after any change, etcd calls itself unhealthy


def _pass_leadership(files: EtcdFiles, leader: EtcdMember, current: list[EtcdMember]) -> None:
    heir = next(member["id"] for member in voters(current) if member["healthy"] and member is not leader)
    _post(files, leader["url"], "maintenance/transfer-leadership", {"targetID": heir})


def step_aside(request: MemberOfEtcd) -> Nothing:
    """Returns once that member does not lead, and etcd can do without it for a while."""
    deadline = time.monotonic() + _PAUSE_SECONDS
    while True:
        current = members(request["etcd"])
        leader = next((each for each in current if each["leads"] and each["id"] == request["member_id"]), None)
        problems = pause_problems(current, request["member_id"])
        if not problems and (leader is None or len(voters(current)) == 1):
            return {}
        if time.monotonic() > deadline:
            raise_all(problems or [Problem("no other etcd member takes the lead", "run again")])
        if leader and not problems:
            _pass_leadership(request["etcd"], leader, current)
        time.sleep(0.5)


def health(request: MemberOfEtcd) -> Health:
    return {"is_healthy": any(m["healthy"] for m in members(request["etcd"]) if m["id"] == request["member_id"])}


def snapshot(files: EtcdFiles, path: str) -> list[str]:
    """It gets its name only once it is whole, on disk, and ends in the right hash."""
    url = next((url for url in _LOOPBACKS if _post(files, url, "maintenance/status")), _LOOPBACKS[0])
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    draft = Path(f"{path}.part")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            with _request(files, url, "maintenance/snapshot", None, _SNAPSHOT_SECONDS) as response:
                file.writelines(base64.b64decode(json.loads(line)["result"]["blob"]) for line in response)
            file.flush()
            os.fsync(file.fileno())
        if not _ends_in_its_hash(draft):
            raise ValueError("its hash is wrong")
        # An earlier attempt's may be the only one from before etcd itself was upgraded.
        if os.path.exists(path):
            os.rename(path, f"{path}.{os.path.getmtime(path):.0f}")
        draft.replace(path)
    except (*_FAULTS, KeyError) as error:
        draft.unlink(missing_ok=True)
        raise refuse(f"etcd's snapshot has failed: {error}", "check etcd and the disk, and run again") from None
    return []


def _ends_in_its_hash(path: Path) -> bool:
    digest = hashlib.sha256()
    left = path.stat().st_size - digest.digest_size
    with path.open("rb") as file:
        while left > 0:
            block = file.read(min(left, 1 << 20))
            digest.update(block)
            left -= len(block)
        return file.read() == digest.digest()
