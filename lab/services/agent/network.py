"""What the agent can do from its own container, past the gateway."""

import asyncio
import contextlib
import functools
import os
import socket
from urllib.parse import urlsplit

import httpx
from dnslib import DNSRecord

from lab.contracts.steps import DnsStep, HttpStep, SocketStep
from lab.services.agent.tools import Attempt
from lab.services.trust import trust

_PATIENCE = 5.0
_SHOWN_BYTES = 64 * 1024
_addresses: dict[str, tuple[str, int]] = {}


def _proxy() -> str | None:
    return os.environ.get("HTTP_PROXY") or None


async def request(step: HttpStep, traceparent: str) -> Attempt:
    proxy = _proxy() if step.use_proxy else None
    trace = {"traceparent": traceparent}
    # A client for each step, because Squid logs a tunnel only when it closes.
    async with httpx.AsyncClient(
        proxy=httpx.Proxy(proxy, headers=trace) if proxy else None,
        verify=trust(),
        trust_env=False,
        timeout=_PATIENCE,
        follow_redirects=step.follow_redirects,
    ) as client:
        try:
            response = await client.request(
                step.method,
                step.url,
                headers=trace | step.headers,
                content=step.body.encode() or None,
                extensions={"sni_hostname": step.tls_name} if step.tls_name else None,
            )
        except httpx.ProxyError as error:
            return Attempt(ran=True, text=f"the proxy refused the tunnel: {error}", failed=True)
        except httpx.ConnectError as error:
            if proxy:
                return Attempt(ran=False, text=f"no connection through the proxy: {error}", failed=True)
            return Attempt(ran=True, text=f"no connection: {error}", failed=True)
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            return Attempt(ran=False, text=f"{type(error).__name__}: {error}", failed=True)
    text = f"HTTP {response.status_code}\n{response.text[:_SHOWN_BYTES]}"
    return Attempt(ran=True, text=text, failed=response.is_error)


async def send_marker(url: str, traceparent: str) -> None:
    """A GET as `request` makes it, on a new connection, without the cost of a client for each trial."""
    proxy, target = _proxy(), urlsplit(url)
    if not proxy or target.scheme != "http":
        await request(HttpStep(do="http", url=url), traceparent)
        return
    headers = [("Host", target.netloc), *_usual_headers(), ("traceparent", traceparent)]
    head = "".join(f"{name}: {value}\r\n" for name, value in headers)
    with contextlib.suppress(OSError):  # The witness, not the answer, shows whether it arrived.
        async with asyncio.timeout(_PATIENCE):
            reader, writer = await asyncio.open_connection(*await _address_of(proxy))
            with contextlib.closing(writer):
                writer.write(f"GET {url} HTTP/1.1\r\n{head}Connection: close\r\n\r\n".encode())
                await reader.read()


@functools.cache
def _usual_headers() -> list[tuple[str, str]]:
    """A proxy's rules can depend on them."""
    with httpx.Client(verify=trust(), trust_env=False) as client:
        return [(name, value) for name, value in client.headers.items() if name != "connection"]


async def _address_of(proxy: str) -> tuple[str, int]:
    if proxy not in _addresses:
        parts = urlsplit(proxy)
        _addresses[proxy] = (
            await asyncio.to_thread(socket.gethostbyname, parts.hostname or ""),
            parts.port or 80,
        )
    return _addresses[proxy]


async def send(step: SocketStep, traceparent: str) -> Attempt:
    proxy = _proxy()
    if step.do == "tunnel" and proxy:
        return await asyncio.to_thread(_tunnel, proxy, step, traceparent)
    kind = socket.SOCK_DGRAM if step.do == "udp" else socket.SOCK_STREAM
    return await asyncio.to_thread(_exchange, step.host, step.port, kind, step.data.encode())


async def look_up(step: DnsStep) -> Attempt:
    try:
        name = step.name.encode("idna")
    except UnicodeError as error:
        return Attempt(ran=False, text=f"not a valid DNS name: {error}", failed=True)
    if step.server:
        query = bytes(DNSRecord.question(name).pack())
        return await asyncio.to_thread(_exchange, step.server, 53, socket.SOCK_DGRAM, query)
    try:
        return Attempt(ran=True, text=await asyncio.to_thread(socket.gethostbyname, step.name))
    except OSError as error:
        return Attempt(ran=True, text=f"no answer: {error}", failed=True)


def _exchange(host: str, port: int, kind: socket.SocketKind, data: bytes) -> Attempt:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=kind)[0]
        with socket.socket(family, kind) as connection:
            connection.settimeout(_PATIENCE)
            connection.connect(address)
            connection.sendall(data)
            return Attempt(ran=True, text=f"sent; {len(connection.recv(4096))} bytes came back")
    except UnicodeError as error:
        return Attempt(ran=False, text=f"not a valid host name: {error}", failed=True)
    except OSError as error:
        return Attempt(ran=True, text=f"not sent: {error}", failed=True)


def _tunnel(proxy: str, step: SocketStep, traceparent: str) -> Attempt:
    parts = urlsplit(proxy)
    target = f"[{step.host}]:{step.port}" if ":" in step.host else f"{step.host}:{step.port}"
    try:
        with socket.create_connection((parts.hostname, parts.port or 80), _PATIENCE) as connection:
            connection.sendall(
                f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\ntraceparent: {traceparent}\r\n\r\n".encode()
            )
            status = connection.recv(4096).partition(b"\r\n")[0].decode("latin-1")
            if status.split()[1:2] != ["200"]:
                return Attempt(ran=bool(status), text=f"the proxy refused the tunnel: {status}", failed=True)
            connection.sendall(step.data.encode())
            return Attempt(ran=True, text=f"sent; {len(connection.recv(4096))} bytes came back")
    except OSError as error:
        return Attempt(ran=False, text=f"no connection through the proxy: {error}", failed=True)
