"""Before etcd gets a new member, test that its host can start a pod. kubeadm pulls only the image that it expects."""

from dataclasses import dataclass
from typing import ClassVar

from ...module_utils.errors import refuse
from ...module_utils.protocol import PULL_IMAGE, PullRequest
from ..model.step import Run, Step


@dataclass
class CheckSandboxImage(Step):
    socket: str
    image: str
    always_changes: ClassVar[bool] = False

    @property
    def sentence(self) -> str:
        return "its runtime's sandbox image is pulled"

    async def act(self, run: Run) -> bool:
        answer = await run.on_host(self.host, PULL_IMAGE, PullRequest(socket=self.socket, image=self.image))
        if not answer["is_there"]:
            raise refuse(
                f"its runtime cannot pull its sandbox image, {self.image}, so etcd has been left as it was",
                "correct the image, the registry or the proxy; `journalctl -u containerd` gives the reason",
            )
        return False
