"""Requests from a node straight to an API server, trusting only the intended cluster's CA."""

from __future__ import annotations

import http.client
import json
import socket
import ssl
import time
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from urllib.parse import quote

from .nodes import summarise
from .protocol import Handshake, Json, NodeAnswer, Server

TIMEOUT = 4
_PARTIAL_CHAIN = 0x80000  # ssl.VERIFY_X509_PARTIAL_CHAIN, from Python 3.10: a cluster's CA may be an intermediate
_NAME_MISMATCHES = (62, 64)  # OpenSSL's codes for a wrong host name and a wrong IP address
_NOT_VALID_NOW = (9, 10)


def trusting(ca_cert: str, client_pair: list[str] | None = None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= _PARTIAL_CHAIN
    context.load_verify_locations(cadata=ca_cert)
    if client_pair:
        context.load_cert_chain(*client_pair)
    return context


def host_and_port(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def family_of(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def route_source(target: str) -> str:
    """This host's address on the way there. Connecting a datagram socket picks the route and sends nothing."""
    with suppress(OSError), socket.socket(family_of(target), socket.SOCK_DGRAM) as route:
        route.connect((target, 9))
        return str(route.getsockname()[0])
    return ""


def handshake(context: ssl.SSLContext, host: str, port: int) -> Handshake:
    found = Handshake(fault="", source="", targets=[], is_own=False, clock_ahead=0)
    try:
        found["targets"] = sorted({str(each[4][0]) for each in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)})
        found["is_own"] = all(route_source(target) == target for target in found["targets"])
        with closing(http.client.HTTPSConnection(host, port, timeout=TIMEOUT, context=context)) as connection:
            connection.connect()
            found["source"] = connection.sock.getsockname()[0]
            with suppress(OSError, ValueError, TypeError, http.client.HTTPException):
                connection.request("GET", "/livez/ping")
                their_time = parsedate_to_datetime(connection.getresponse().getheader("Date", ""))
                found["clock_ahead"] = round(time.time() - their_time.timestamp())
        return found
    except ssl.SSLCertVerificationError as error:
        code = error.verify_code
        fault = "name" if code in _NAME_MISMATCHES else "time" if code in _NOT_VALID_NOW else "ca"
    except socket.gaierror:
        fault = "dns"
    except ConnectionRefusedError:
        fault = "refused"
    except socket.timeout:
        fault = "timeout"
    except (ssl.SSLError, ConnectionResetError):
        fault = "closed"
    except OSError:
        fault = "route"
    return {**found, "fault": fault}


def get_node(context: ssl.SSLContext, servers: list[Server], name: str, token: str = "") -> NodeAnswer:
    status, node = get(context, servers, f"/api/v1/nodes/{quote(name, safe='')}", token)
    return {"status": status, "node": summarise(node) if node else None}


def get(context: ssl.SSLContext, servers: list[Server], path: str, token: str = "") -> tuple[int, Json | None]:
    """Ask each server in turn. The status is 0 where none answers."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    for host, port in servers:
        connection = http.client.HTTPSConnection(host, port, timeout=TIMEOUT, context=context)
        try:
            connection.request("GET", path, headers=headers)
            response = connection.getresponse()
            if response.status < 429:
                return response.status, json.load(response) if response.status == 200 else None
        except (OSError, ValueError, http.client.HTTPException):
            continue
        finally:
            connection.close()
    return 0, None
