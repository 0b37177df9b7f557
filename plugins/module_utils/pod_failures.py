"""Why a pod does not start. Its status keeps the last error until the next try has ended, so that may be over."""

from __future__ import annotations

import re
from datetime import datetime
from typing import NamedTuple
from urllib.parse import urlencode

from .api import Api
from .nodes import condition_of, moment_of
from .protocol import Json

KUBELET_SECONDS = 4
_STILL_STARTING = ("ContainerCreating", "PodInitializing")
_NOT_PULLED = ("ErrImagePull", "ImagePullBackOff")
# A kubelet that could not reach its API server at first, as on a new control plane, waits up to a minute to try again.
_NOT_IN_SYNC = re.compile(r"services have not yet been read|failed to sync \w+ cache")
_NO_SUCH_VOLUME = re.compile(r'" not found|references non-existent|hostPath type check failed')
# In their order, since an event's time has only whole seconds.
_SET_UP = ("FailedMount", "FailedCreatePodSandBox", "Pulling", "Pulled")


class Failure(NamedTuple):
    text: str
    may_pass: bool


def has_sandbox(pod: Json) -> bool:
    reasons = (each["state"].get("waiting", {}).get("reason") for each in _containers(pod))
    is_past_it = any(reason not in _STILL_STARTING for reason in reasons)
    return is_past_it or _sandbox_condition(pod).get("status") == "True"


def of_pod(api: Api, pod: Json, others_up: list[datetime]) -> Failure | None:
    """`others_up` says since when each of the node's working containers has been there for this pod."""
    metadata, scheduled = pod["metadata"], condition_of(pod, "PodScheduled")
    failures = filter(None, (_of_container(api, pod, each, others_up) for each in _containers(pod)))
    failure = min(failures, key=lambda each: each.may_pass, default=None)
    if scheduled.get("status") == "False":
        failure = Failure(scheduled.get("message", "it cannot be scheduled"), may_pass=False)
    elif not failure and _sandbox_condition(pod).get("status") != "True":
        failure = _of_sandbox(_events(api, pod))
    if not failure:
        return None
    return Failure(f"{metadata['namespace']}/{metadata['name']}: {failure.text[:600]}", failure.may_pass)


def _of_sandbox(events: list[Json]) -> Failure | None:
    """Or of the volumes that it waits for. The pod's status tells of neither, and not of a first pull."""
    known = (event for event in events if event.get("reason") in _SET_UP and event.get("lastTimestamp"))
    last = max(known, key=lambda event: (event["lastTimestamp"], _SET_UP.index(event["reason"])), default=None)
    if not last or not last["reason"].startswith("Failed"):
        return None
    is_unclear = last["reason"] == "FailedMount" and not _NO_SUCH_VOLUME.search(last["message"])
    repeats = [event for event in events if event.get("reason") == last["reason"]]
    return Failure(last["message"], is_unclear or _happened_once(repeats))


def _of_container(api: Api, pod: Json, container: Json, others_up: list[datetime]) -> Failure | None:
    name, state = container["name"], container["state"]
    reason, message = (state.get("waiting", {}).get(key, "") for key in ("reason", "message"))
    if reason in _NOT_PULLED:
        events = _events(api, pod)
        own = (event for event in events if event["involvedObject"].get("fieldPath", "").endswith(f"{{{name}}}"))
        pulls = [event for event in own if "Failed to pull image" in event.get("message", "")]
        return Failure(f"{reason}: {message}", _happened_once(pulls))
    if reason in _STILL_STARTING or state.get("terminated", {}).get("exitCode") == 0:
        return None
    if reason not in ("", "CrashLoopBackOff"):
        return Failure(f"{reason}: {message}", bool(_NOT_IN_SYNC.search(message)))
    if container["restartCount"] <= 1:
        return Failure(f"{reason}: {message}", may_pass=True) if reason else None
    return _crash(api, pod, container, others_up)


def _crash(api: Api, pod: Json, container: Json, others_up: list[datetime]) -> Failure | None:
    name, state, metadata = container["name"], container["state"], pod["metadata"]
    ended = state.get("terminated") or container.get("lastState", {}).get("terminated", {})
    # A program that could not be started has neither a time of its start nor a log.
    has_run = ended.get("reason") != "StartError"
    tried = ended.get("startedAt" if has_run else "finishedAt")
    # A run from before the pod's sandbox was made has ended with a reboot.
    if not tried or tried < (_sandbox_condition(pod).get("lastTransitionTime") or ""):
        return None
    path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}/log"
    query = urlencode({"container": name, "tailLines": 1, "previous": str("running" in state).lower()})
    last_words = api.from_kubelet(f"{path}?{query}", KUBELET_SECONDS)[0] if has_run else ended.get("message", "")
    may_pass = "running" in state or any(moment_of(tried) <= moment for moment in others_up)
    return Failure(f"its container {name} keeps crashing: {last_words.strip()}", may_pass)


def _containers(pod: Json) -> list[Json]:
    return [*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())]


def _sandbox_condition(pod: Json) -> Json:
    return condition_of(pod, "PodReadyToStartContainers")


def _events(api: Api, pod: Json) -> list[Json]:
    metadata = pod["metadata"]
    uid = metadata.get("annotations", {}).get("kubernetes.io/config.mirror") or metadata["uid"]
    return api.items(f"/api/v1/namespaces/{metadata['namespace']}/events", fieldSelector=f"involvedObject.uid={uid}")


def _happened_once(events: list[Json]) -> bool:
    """Then the second try may be under way, and a pull can take minutes."""
    return sum(event.get("count", 1) for event in events) == 1
