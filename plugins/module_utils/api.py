"""The Kubernetes API, spoken to through one `kubectl proxy` on a private socket.

kubectl knows every kind of kubeconfig, and a proxy pays its start-up once for any number of requests.
"""

from __future__ import annotations

import http.client
import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode

from .errors import JoinError, refuse
from .protocol import Json

T = TypeVar("T")
METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
_TIMEOUT = 20
_PAGE_SIZE = 500
_ATTEMPTS = 4
_CONNECTIONS = 8
_PASSING_STATUSES = (429, 500, 502, 503, 504)
# The proxy holds admin rights, so it ends when our end of the pipe closes, even if we are killed.
_WHILE_WE_LIVE = 'exec 3<&0; "$@" & proxy=$!; { read -r _ <&3; kill $proxy; } >/dev/null 2>&1 & wait $proxy'
_UNREACHABLE_FIX = "check that the API server named in the kubeconfig is up and reachable"
_OTHER_FIXES = {
    "certificate has expired": "check the clocks; under kubeadm, run update_nodes with -e kubejoin_renew=all",
    "proxyconnect": "add the API server to no_proxy, in the play's `environment` too",
    "permission denied": "run as root there: check the play's become_user",
}


class _UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: Path, seconds: float = _TIMEOUT) -> None:
        super().__init__("localhost")
        self._path, self._seconds = path, seconds

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self._seconds)
        self.sock.connect(str(self._path))


class Api:
    def __init__(self, folder: Path, kubectl: list[str]) -> None:
        self.kubectl = kubectl  # for what only the program itself does
        self._folder = folder
        self._connection = _UnixConnection(folder / "socket")
        self._log = folder / "log"
        self._date = ""

    @property
    def time(self) -> datetime:
        """The server's, as of its last answer."""
        return parsedate_to_datetime(self._date)

    def for_each(self, work: Callable[[Api, T], None], items: list[T]) -> None:
        """Over a few connections at once, since each write waits for etcd's disk."""

        def take_share(number: int) -> None:
            own = Api(self._folder, self.kubectl)
            for item in items[number::_CONNECTIONS]:
                work(own, item)

        with ThreadPoolExecutor(_CONNECTIONS) as pool:
            list(pool.map(take_share, range(_CONNECTIONS)))

    def get(self, path: str) -> Json | None:
        return self.send("GET", path, tolerate=(404,))

    def pages(self, path: str, accept: str = "application/json", **query: str) -> Iterator[Json]:
        more = ""
        while True:
            parameters = urlencode({**query, "limit": _PAGE_SIZE, "continue": more})
            page = self.send("GET", f"{path}?{parameters}", accept=accept) or {}
            yield page
            more = page["metadata"].get("continue")
            if not more:
                return

    def items(self, path: str, **query: str) -> list[Json]:
        return [item for page in self.pages(path, **query) for item in page["items"] or ()]

    def send(
        self, method: str, path: str, body: Any = None, tolerate: tuple[int, ...] = (), accept: str = "application/json"
    ) -> Json | None:
        """One request. A status in `tolerate` gives None."""
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Accept": accept, "Content-Type": content_type}
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                self._connection.request(method, path, None if body is None else json.dumps(body), headers)
                response = self._connection.getresponse()
                data = response.read()
            except (OSError, http.client.HTTPException) as error:
                self._connection.close()
                if attempt == 1:
                    continue  # a load balancer may take a moment to drop a dead server
                raise refuse(f"the API server did not answer ({error})", _UNREACHABLE_FIX) from None
            if response.status not in _PASSING_STATUSES or response.status in tolerate or attempt == _ATTEMPTS:
                break
            pause = response.getheader("Retry-After", "")
            time.sleep(min(int(pause), 5) if pause.isdigit() else 0.3 * attempt)
        self._date = response.getheader("Date", "")
        if response.status in tolerate:
            return None
        try:
            reply: Json = json.loads(data)
        except ValueError:
            raise self.failure() from None
        if response.status == 401:
            raise refuse(
                "the API server does not accept the kubeconfig's credentials",
                "they have expired, or are another cluster's: get new ones",
            )
        if response.status >= 300:
            raise refuse(
                f"the API server refused {method} {path.partition('?')[0]}: {reply.get('message', response.status)}",
                "use a kubeconfig with cluster-admin rights" if response.status == 403 else "run again",
            )
        return reply

    def from_kubelet(self, path: str, seconds: float) -> tuple[str, str]:
        """The answer to a request that the API server passes on, and why it could not pass it on."""
        with closing(_UnixConnection(self._folder / "socket", seconds)) as connection:
            try:
                connection.request("GET", path)
                response = connection.getresponse()
                said = response.read().decode(errors="replace")
            except (OSError, http.client.HTTPException):
                return "", f"no answer within {seconds} s"
        # A kubelet's own answers are plain text.
        with suppress(ValueError, LookupError, TypeError):
            if response.status >= 500:
                return "", str(json.loads(said)["message"])
        return said if response.status == 200 else "", ""

    def failure(self) -> JoinError:
        last_words = self._log.read_text(errors="replace").strip().rpartition("\n")[2].rpartition("] ")[2]
        fix = next((fix for sign, fix in _OTHER_FIXES.items() if sign in last_words), _UNREACHABLE_FIX)
        return refuse(f"kubectl could not reach the API server: {last_words}", fix)


@contextmanager
def connect(kubectl: list[str]) -> Iterator[Api]:
    with tempfile.TemporaryDirectory(prefix="kubejoin-") as name:
        folder = Path(name)
        # Behind a gateway such as Rancher's, the server's path is what chooses the cluster.
        options = ["--append-server-path", "--unix-socket", str(folder / "socket")]
        command = ["sh", "-c", _WHILE_WE_LIVE, "sh", *kubectl, "proxy", *options]
        with (
            (folder / "log").open("wb") as log,
            subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, close_fds=False
            ) as proxy,
        ):
            api = Api(folder, kubectl)
            # kubectl prints one line once it listens.
            if not (proxy.stdout and proxy.stdout.readline()):
                raise api.failure()
            yield api
