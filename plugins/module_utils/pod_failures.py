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
    elif not (failure or has_sandbox(pod)) and (events := _events(api, pod, "FailedCreatePodSandBox")):
        failure = Failure(events[-1]["message"], _happened_once(events))
    if not failure:
        return None
    return Failure(f"{metadata['namespace']}/{metadata['name']}: {failure.text[:600]}", failure.may_pass)


def _of_container(api: Api, pod: Json, container: Json, others_up: list[datetime]) -> Failure | None:
    name, state = container["name"], container["state"]
    reason, message = (state.get("waiting", {}).get(key, "") for key in ("reason", "message"))
    if reason in _NOT_PULLED:
        events = _events(api, pod, "Failed")
        own = (event for event in events if event["involvedObject"].get("fieldPath", "").endswith(f"{{{name}}}"))
        pulls = [event for event in own if "Failed to pull image" in event["message"]]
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
    # A program that could not be started has no time of its start.
    tried = ended.get("finishedAt" if ended.get("reason") == "StartError" else "startedAt")
    # A run from before the pod's sandbox was made has ended with a reboot.
    if not tried or tried < (_sandbox_condition(pod).get("lastTransitionTime") or ""):
        return None
    path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}/log"
    query = urlencode({"container": name, "tailLines": 1, "previous": str("running" in state).lower()})
    last_words = api.from_kubelet(f"{path}?{query}", KUBELET_SECONDS)[0].strip()
    may_pass = "running" in state or any(moment_of(tried) <= moment for moment in others_up)
    return Failure(f"its container {name} keeps crashing: {last_words}", may_pass)


def _containers(pod: Json) -> list[Json]:
    return [*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())]


def _sandbox_condition(pod: Json) -> Json:
    return condition_of(pod, "PodReadyToStartContainers")


def _events(api: Api, pod: Json, reason: str) -> list[Json]:
    metadata = pod["metadata"]
    uid = metadata.get("annotations", {}).get("kubernetes.io/config.mirror") or metadata["uid"]
    selector = f"involvedObject.uid={uid},reason={reason}"
    return api.items(f"/api/v1/namespaces/{metadata['namespace']}/events", fieldSelector=selector)


def _happened_once(events: list[Json]) -> bool:
    """Then the second try may be under way, and a pull can take minutes."""
    return sum(event.get("count", 1) for event in events) == 1
