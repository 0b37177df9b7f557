"""Which errors in a pod's status end a wait early. The lab's slow tests meet the same states on a real kubelet."""

from datetime import UTC, datetime, timedelta

import pytest
from ansible_collections.kubejoin.nodes.plugins.module_utils import node_health

START = datetime(2030, 1, 1, tzinfo=UTC)
NO_SERVICES = "services have not yet been read at least once, cannot construct envvars"


def at(seconds):
    return (START + timedelta(seconds=seconds)).strftime("%FT%TZ")


def waiting(reason, message="why"):
    return {"waiting": {"reason": reason, "message": message}}


def ended(started, finished, reason="Error"):
    times = {"startedAt": at(started), "finishedAt": at(finished)}
    return {"terminated": {"exitCode": 1, "reason": reason, "message": "no such file", **times}}


def running(since):
    return {"running": {"startedAt": at(since)}}


def pod(state, restarts=0, last=None, sandbox=0):
    container = {"name": "main", "state": state, "lastState": last or {}, "restartCount": restarts}
    made = {"type": "PodReadyToStartContainers", "status": str(sandbox is not None)}
    return {
        "metadata": {"name": "network", "namespace": "kube-system", "uid": "1"},
        "spec": {"hostNetwork": True},
        "status": {"containerStatuses": [container], "conditions": [{**made, "lastTransitionTime": at(sandbox or 0)}]},
    }


def event(count, message="Failed to pull image", container="main", reason="Failed", last=50):
    about = {"fieldPath": f"spec.containers{{{container}}}"}
    return {"reason": reason, "message": message, "count": count, "involvedObject": about, "lastTimestamp": at(last)}


def no_pause(count):
    return event(count, "no pause", reason="FailedCreatePodSandBox")


def no_mount(count, message='secret "a" not found'):
    return event(count, message, reason="FailedMount")


class Api:
    time = START + timedelta(seconds=100)

    def __init__(self, pods, events):
        self.pods, self.events = pods, events

    def items(self, path, **query):
        return self.events if path.endswith("/events") else [] if "labelSelector" in query else self.pods

    def from_kubelet(self, path, seconds):
        return "no route\n", ""


BACK_OFF, PROXY = waiting("CrashLoopBackOff"), pod(running(50))
NOT_PULLED, NO_SANDBOX = pod(waiting("ImagePullBackOff")), pod(waiting("ContainerCreating"), sandbox=None)
MAY_PASS = {
    "no services yet": ([pod(waiting("CreateContainerConfigError", NO_SERVICES))], [], NO_SERVICES),
    "the same after reboots": ([pod(waiting("CreateContainerConfigError", NO_SERVICES), 3)], [], NO_SERVICES),
    "no cache yet": ([pod(waiting("CreateContainerConfigError", "failed to sync secret cache"))], [], "cache"),
    "one failed pull": ([NOT_PULLED], [event(1), event(5, "Error: ImagePullBackOff")], "ImagePullBackOff"),
    "one for each container": ([NOT_PULLED], [event(1), event(1, container="first")], "ImagePullBackOff"),
    "one failed sandbox": ([NO_SANDBOX], [no_pause(1)], "no pause"),
    "a volume awaits the API": ([NO_SANDBOX], [no_mount(6, "connection refused")], "refused"),
    "one crash": ([pod(BACK_OFF, 1, ended(10, 11))], [], "CrashLoopBackOff"),
    "crashed before kube-proxy": ([PROXY, pod(BACK_OFF, 3, ended(40, 70))], [], "no route"),
    "crashed as kube-proxy began": ([PROXY, pod(ended(52, 53), 3)], [], "no route"),
    "running again": ([pod(running(95), 2, ended(60, 61))], [], "no route"),
    "another may get on": ([NOT_PULLED, pod(ended(60, 61), 3)], [event(1)], "no route"),
}
TWO_CONTAINERS = pod(running(30), 2, ended(10, 11))
TWO_CONTAINERS["status"]["containerStatuses"] += pod(waiting("InvalidImageName"))["status"]["containerStatuses"]
LASTING = {
    "beside a container that runs": ([TWO_CONTAINERS], [], "InvalidImageName"),
    "no secret": ([pod(waiting("CreateContainerConfigError", 'secret "a" not found'))], [], "not found"),
    "no volume": ([NO_SANDBOX], [no_mount(6)], "not found"),
    "no volume after a reboot": ([pod(ended(-9, -1, "Unknown"), 2, sandbox=None)], [no_mount(6)], "not found"),
    "two failed pulls": ([NOT_PULLED], [event(2)], "ImagePullBackOff"),
    "events long gone": ([NOT_PULLED], [], "ImagePullBackOff"),
    "two failed sandboxes": ([NO_SANDBOX], [no_pause(1), no_pause(1)], "no pause"),
    "crashed beside kube-proxy": ([PROXY, pod(BACK_OFF, 3, ended(60, 61))], [], "keeps crashing: no route"),
    "crashed just now": ([PROXY, pod(ended(60, 61), 3)], [], "keeps crashing: no route"),
    "no such program": ([PROXY, pod(BACK_OFF, 3, ended(-(10**9), 61, "StartError"))], [], "crashing: no such file"),
}


@pytest.mark.parametrize("case", [*MAY_PASS, *LASTING])
def test_an_error_is_quoted_and_ends_the_wait_only_if_it_has_come_back(case):
    pods, events, quoted = {**MAY_PASS, **LASTING}[case]
    problem, may_pass = node_health.of_pods(Api(pods, events), "w1")
    assert quoted in problem.cause and may_pass == (case in MAY_PASS)


@pytest.mark.parametrize(
    "pods",
    [
        [PROXY],
        [pod(waiting("PodInitializing"), 4)],
        [pod(ended(10, 80, "Unknown"), 2, sandbox=81)],
        [pod(waiting("ContainerCreating")), pod(ended(60, 61), 3)],
    ],
)
def test_no_trouble_while_a_pod_is_getting_on(pods):
    assert node_health.of_pods(Api(pods, []), "w1") == (None, False)


@pytest.mark.parametrize("error", [no_pause(3), no_mount(3)])
@pytest.mark.parametrize("pulled_since", [50, 60])
def test_an_error_from_before_a_pull_began_is_over(error, pulled_since):
    pulling = event(1, "Pulling image", reason="Pulling", last=pulled_since)
    assert node_health.of_pods(Api([NO_SANDBOX], [pulling, error]), "w1") == (None, False)
