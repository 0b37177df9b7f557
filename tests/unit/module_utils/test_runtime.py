"""Answers that the lab's real containerd does not give."""

import socket
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.kubejoin.nodes.plugins.module_utils import grpc, runtime


@pytest.mark.parametrize("answer", [b"", b"HTTP/1.1 400 Bad Request\r\n\r\n", b"\0\0\4\3\0\0\0\0\1\0\0\0\2"])
def test_a_socket_that_gives_no_answer(answer):
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server, ThreadPoolExecutor() as pool:
        server.bind(f"{folder}/s")
        server.listen()
        asked = pool.submit(grpc.call, f"{folder}/s", "/a/b")
        with server.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(answer)
        assert asked.result() is None


@pytest.mark.parametrize(("told", "driver"), [(b"\n\0", "systemd"), (b"\n\2\x08\1", "cgroupfs")])
def test_crio(monkeypatch, told, driver):
    answers = {"RuntimeConfig": told, "Version": b"\x0a\x050.1.0\x12\x05cri-o\x1a\x061.34.2"}
    monkeypatch.setattr(grpc, "call", lambda _, method: answers[method.rpartition("/")[2]])
    found = runtime.describe(["/var/run/crio/crio.sock"])
    assert (found["cgroup_driver"], found["version"]) == (driver, "1.34.2")


@pytest.mark.parametrize(("plugins", "disabled"), [(b"", True), (b"\n\2\x3a\0", True), (b"\n\5\x12\3cri", None)])
def test_a_cri_plugin_that_is_still_starting_is_not_called_disabled(monkeypatch, plugins, disabled):
    monkeypatch.setattr(grpc, "call", lambda _, method, *__: plugins if method.endswith("/Plugins") else None)
    found = runtime.describe(["/run/containerd/containerd.sock"])
    assert (found and found["cri_disabled"]) == disabled
