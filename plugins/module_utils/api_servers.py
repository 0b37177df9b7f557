"""Asking each API server itself whether it works. Its Node can be Ready while it crashes."""

from __future__ import annotations

import json
from concurrent.futures import ThreadPoolExecutor

from . import direct, programs
from .protocol import NodeSummary


def working(kubectl: list[str], control_planes: list[NodeSummary], port: int) -> dict[str, bool]:
    return {name: said == "ok" for name, said in _ask(kubectl, control_planes, port, "/readyz").items()}


def versions(kubectl: list[str], control_planes: list[NodeSummary], port: int) -> dict[str, str]:
    answers = _ask(kubectl, control_planes, port, "/version")
    return {name: said and json.loads(said)["gitVersion"] for name, said in answers.items()}


def _ask(kubectl: list[str], control_planes: list[NodeSummary], port: int, path: str) -> dict[str, str]:
    def at(address: str) -> str | None:
        server = f"https://{direct.host_and_port(address, port)}"
        # Every API server's certificate names "kubernetes", whatever address it is reached at.
        options = ["--server", server, "--tls-server-name", "kubernetes", "--request-timeout", "5s"]
        return programs.output([*kubectl, *options, "get", "--raw", path])

    def of(node: NodeSummary) -> str:
        return next(
            filter(None, (at(each["address"]) for each in node["addresses"] if each["type"].endswith("IP"))), ""
        )

    with ThreadPoolExecutor() as pool:
        return dict(zip((node["name"] for node in control_planes), pool.map(of, control_planes)))
