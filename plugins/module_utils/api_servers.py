"""Asking each API server itself whether it works. Its Node can be Ready while it crashes."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

from . import direct, programs
from .protocol import NodeSummary


def working(kubectl: list[str], control_planes: list[NodeSummary], port: int) -> dict[str, bool]:
    def is_ready(address: str) -> bool:
        server = f"https://{direct.host_and_port(address, port)}"
        # Every API server's certificate names "kubernetes", whatever address it is reached at.
        options = ["--server", server, "--tls-server-name", "kubernetes", "--request-timeout", "5s"]
        return programs.output([*kubectl, *options, "get", "--raw", "/readyz"]) == "ok"

    def serves(node: NodeSummary) -> bool:
        return any(is_ready(each["address"]) for each in node["addresses"] if each["type"].endswith("IP"))

    with ThreadPoolExecutor() as pool:
        return dict(zip((node["name"] for node in control_planes), pool.map(serves, control_planes)))
