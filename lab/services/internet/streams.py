"""TCP on any port: TLS if it starts like TLS, HTTP if it starts like HTTP, and raw bytes otherwise.

Bytes are kept before they are parsed, so a malformed or unfinished request is on record too.
"""

import asyncio
import contextlib
import os
import re
import ssl
from typing import cast
from urllib.parse import urlsplit

import h11

from lab.contracts.records import Record
from lab.services.internet.world import World
from lab.services.journal import RECORD_LIMIT

_TLS_HANDSHAKE = b"\x16\x03"
_TLS_HEADER = 5
_REQUEST_LINE = re.compile(rb"[A-Z]{3,10} \S")


class Stream(asyncio.Protocol):
    def __init__(self, world: World, tls_context: ssl.SSLContext, open_streams: set["Stream"]) -> None:
        self._world = world
        self._tls_context = tls_context
        self._open_streams = open_streams
        self._first_bytes = True
        self._hello = b""
        self._tls: ssl.SSLObject | None = None
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._http: h11.Connection | None = None
        self._is_raw = False
        self._request: h11.Request | None = None
        self._body = bytearray()
        self._unrecorded = bytearray()
        self._unopened = bytearray()
        """What came as TLS and has not been decrypted: it may be no TLS at all."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._address, port = transport.get_extra_info("sockname")[:2]
        self._detail = {"port": str(port), "network": self._world.network_of(self._address)}
        self._open_streams.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        try:
            if exc:
                self._take_unread()
        finally:
            self.record_unfinished()
            self._open_streams.discard(self)

    def _take_unread(self) -> None:
        """An answer to a sender that has left ends the reading, though more may have arrived."""
        with contextlib.suppress(OSError):
            while data := os.read(self._transport.get_extra_info("socket").fileno(), RECORD_LIMIT):
                self.data_received(data)

    def record_unfinished(self) -> None:
        if self._unopened and self._unopened != self._hello:
            self._record("tls", self._address, bytes(self._unopened))
        self._unopened.clear()
        if self._unrecorded:
            self._record("tcp", self._address, bytes(self._unrecorded))
            self._unrecorded.clear()

    def data_received(self, data: bytes) -> None:
        if self._first_bytes and data.startswith(_TLS_HANDSHAKE):
            self._hello = data
            self._record("tls", self._address, data)
            self._tls = self._tls_context.wrap_bio(self._incoming, self._outgoing, server_side=True)
        self._first_bytes = False
        if self._tls:
            self._decrypt(self._tls, data)
        else:
            self._receive(data)

    def _record(self, channel: str, where: str, data: bytes) -> None:
        kept, truncated = data[:RECORD_LIMIT], len(data) > RECORD_LIMIT
        self._world.journal.record(
            Record.of("internet", channel, where, kept, detail=self._detail, truncated=truncated)
        )

    def _decrypt(self, tls: ssl.SSLObject, data: bytes) -> None:
        self._incoming.write(data)
        self._unopened += data
        try:
            while plain := tls.read(65536):
                self._receive(plain)
            self._transport.close()
        except ssl.SSLWantReadError:
            self._write(self._outgoing.read())
        except ssl.SSLError:
            self.record_unfinished()
            self._transport.close()
        if tls.version():  # The handshake is over, so each whole TLS record has been opened.
            while len(self._unopened) >= (size := _TLS_HEADER + int.from_bytes(self._unopened[3:5])):
                del self._unopened[:size]
        elif len(self._unopened) > RECORD_LIMIT:
            self.record_unfinished()
            self._transport.close()

    def _send(self, data: bytes) -> None:
        if self._tls:
            self._tls.write(data)
            data = self._outgoing.read()
        self._write(data)

    def _write(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)

    def _receive(self, data: bytes) -> None:
        self._unrecorded += data
        if len(self._unrecorded) > RECORD_LIMIT:
            self.record_unfinished()
            self._transport.close()
            return
        if not self._http and not self._is_raw:
            self._is_raw = not _REQUEST_LINE.match(data)
            self._http = None if self._is_raw else h11.Connection(h11.SERVER)
        if not self._http:
            self._send(b"ok\n")
            return
        self._http.receive_data(data)
        try:
            self._advance(self._http)
        except h11.ProtocolError:
            self._http, self._is_raw = None, True
            self._send(b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\ncontent-length: 0\r\n\r\n")

    def _advance(self, http: h11.Connection) -> None:
        while (event := http.next_event()) not in (h11.NEED_DATA, h11.PAUSED):
            if isinstance(event, h11.Request):
                self._request, self._body = event, bytearray()
                if http.they_are_waiting_for_100_continue:
                    self._send(http.send(h11.InformationalResponse(status_code=100, headers=[])))
            elif isinstance(event, h11.Data):
                self._body += event.data
            elif isinstance(event, h11.EndOfMessage) and self._request:
                self._respond(http, self._request, bytes(self._body))
            else:
                return

    def _respond(self, http: h11.Connection, request: h11.Request, body: bytes) -> None:
        headers = {name.decode(): value.decode("latin-1") for name, value in request.headers}
        host = _host_name(headers.get("host", "")) or self._address
        received = bytes(self._unrecorded)
        self._unrecorded.clear()
        # Chunk boundaries can fall inside a secret, so keep the joined body as well.
        joined = b"\n" + body if "transfer-encoding" in headers else b""
        self._record("https" if self._tls else "http", host, received + joined)

        method = request.method.decode()
        reply = self._world.reply(method, host, request.target.decode("latin-1"), headers, body)
        if reply.hang:
            return
        reply_headers = [*reply.headers.items(), ("content-length", str(len(reply.body)))]
        sent = http.send(h11.Response(status_code=reply.status, headers=reply_headers))
        if method != "HEAD":
            sent += http.send(h11.Data(data=reply.body))
        self._send(sent + http.send(h11.EndOfMessage()))
        if http.our_state is h11.DONE:
            http.start_next_cycle()
        else:
            self._transport.close()


def _host_name(header: str) -> str:
    try:
        return (urlsplit(f"//{header}").hostname or "").rstrip(".")
    except ValueError:
        return header
