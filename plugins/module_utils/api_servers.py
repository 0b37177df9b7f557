"""Asking each API server itself whether it works. Its Node can be Ready while it crashes."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

from . import programs
from .calls import Json
from .errors import Problem


def working(kubectl: list[str], control_planes: list[Json], port: int) -> dict[str, bool]:
    def is_ready(address: str) -> bool:
        server = f"https://[{address}]:{port}" if ":" in address else f"https://{address}:{port}"
        # Every API server's certificate names "kubernetes", whatever address it is reached at.
        options = ["--server", server, "--tls-server-name", "kubernetes", "--request-timeout", "5s"]
        return programs.output([*kubectl, *options, "get", "--raw", "/readyz"]) == "ok"

    def serves(node: Json) -> bool:
        return any(is_ready(each["address"]) for each in node["addresses"] if each["type"].endswith("IP"))

    with ThreadPoolExecutor() as pool:
        return dict(zip((node["name"] for node in control_planes), pool.map(serves, control_planes)))


def none_left(staying: dict[str, bool]) -> list[Problem]:
    if any(staying.values()):
        return []
    if not staying:
        return [Problem("no working control plane would be left", "join another one first")]
    return [
        Problem(
            f"no working API server would be left: that of {', '.join(staying)} does not answer, or is not ready",
            "fix it first; if only the controller cannot reach it, remove kubejoin_kubeconfig to ask over SSH",
        )
    ]
