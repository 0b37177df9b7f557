"""The probe's request, against a TLS server on loopback."""

import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

from ansible_collections.kubejoin.nodes.plugins.module_utils import direct
from ansible_collections.kubejoin.nodes.plugins.plugin_utils import new_pki


class AnHourBehind(BaseHTTPRequestHandler):
    def date_time_string(self, timestamp=None):
        return super().date_time_string(time.time() - 3600)


def test_the_clock_and_the_certificate_are_judged(tmp_path):
    ca, other = (new_pki.authority(name, int(time.time())) for name in ("ca", "other"))
    (tmp_path / "pair").write_text("".join(new_pki.server(*ca, "api", ["127.0.0.1"], int(time.time()))))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "pair")
    with HTTPServer(("127.0.0.1", 0), AnHourBehind) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        found = direct.handshake(direct.trusting(ca[0]), "127.0.0.1", server.server_port)
        assert (found["fault"], found["is_own"], round(found["clock_ahead"] / 60)) == ("", True, 60)
        assert direct.handshake(direct.trusting(ca[0]), "localhost", server.server_port)["fault"] == "name"
        assert direct.handshake(direct.trusting(other[0]), "127.0.0.1", server.server_port)["fault"] == "ca"
        server.shutdown()
    assert direct.handshake(direct.trusting(ca[0]), "127.0.0.1", server.server_port)["fault"] == "refused"
