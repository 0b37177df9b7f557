"""Just enough of gRPC, HTTP/2 and protobuf to put one question to a local socket. A host may lack crictl and curl."""

from __future__ import annotations

import socket
import struct
from collections.abc import Iterator

_SECONDS = 20
_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_DATA, _HEADERS, _RESET, _SETTINGS, _WINDOW_UPDATE = 0, 1, 3, 4, 8
_END_STREAM, _ACK, _END_HEADERS = 1, 1, 4
_INITIAL_WINDOW_SIZE, _WINDOW = 4, 1 << 24


def call(path: str, method: str, request: bytes = b"", seconds: float = _SECONDS) -> bytes | None:
    """The answer's message, or None where the server gives an error, or does not speak gRPC."""
    headers = {":method": "POST", ":scheme": "http", ":path": method, ":authority": "localhost"}
    headers |= {"content-type": "application/grpc", "te": "trailers"}
    block = b"".join(b"\0" + _short(name) + _short(value) for name, value in headers.items())
    frames = (
        _frame(_SETTINGS, 0, 0, struct.pack(">HI", _INITIAL_WINDOW_SIZE, _WINDOW)),
        _frame(_WINDOW_UPDATE, 0, 0, struct.pack(">I", _WINDOW)),
        _frame(_HEADERS, _END_HEADERS, 1, block),
        _frame(_DATA, _END_STREAM, 1, struct.pack(">BI", 0, len(request)) + request),
    )
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(seconds)
            connection.connect(path)
            connection.sendall(_PREFACE + b"".join(frames))
            body = b"".join(_data(connection))
    except (OSError, struct.error):
        return None
    return body[5:] if body else None


def with_field(number: int, value: bytes) -> bytes:
    """A message of one field, of up to 16 KiB."""
    high, low = divmod(len(value), 0x80)
    return bytes([number << 3 | 2, *([low | 0x80, high] if high else [low])]) + value


def _short(text: str) -> bytes:
    """A header's name or value, of up to 126 bytes."""
    return bytes([len(text)]) + text.encode()


def _frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload


def _data(connection: socket.socket) -> Iterator[bytes]:
    with connection.makefile("rb") as received:
        while True:
            head, flags, stream = struct.unpack(">IBI", received.read(9))
            kind, payload = head & 0xFF, received.read(head >> 8)
            if kind == _SETTINGS and not flags & _ACK:
                connection.sendall(_frame(_SETTINGS, _ACK, 0, b""))
            if kind == _DATA:
                yield payload
            if stream and (kind == _RESET or flags & _END_STREAM):
                return


def fields(message: bytes, number: int) -> list[bytes]:
    """Each value of that field. An integer comes as its decimal digits."""
    found, at = [], 0
    while at < len(message):
        tag, at = _varint(message, at)
        if tag & 7 == 0:
            integer, at = _varint(message, at)
            value = b"%d" % integer
        else:
            size, at = _varint(message, at) if tag & 7 == 2 else (8 if tag & 7 == 1 else 4, at)
            value, at = message[at : at + size], at + size
        if tag >> 3 == number:
            found.append(value)
    return found


def field(message: bytes, number: int) -> bytes:
    return b"".join(fields(message, number)[-1:])


def _varint(message: bytes, at: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(message[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    return value, len(message)
