"""One kept-alive connection to the collector. It ignores proxy variables and never waits to retry."""

import http.client
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from opentelemetry.exporter.http.transport._base import BaseHTTPResult, BaseHTTPTransport

from lab.contracts.errors import EnvironmentUnavailable, InvalidInput

_TIMEOUT_SECONDS = 5
_HEADERS = {"Content-Type": "application/x-protobuf"}


class TelemetryFault(EnvironmentUnavailable):
    """Some telemetry did not reach the collector, so its absence at the vendor proves nothing."""


class _OneWrite(http.client.HTTPConnection):
    """Sends a request's head and body together, so that the collector is woken once."""

    _unsent = b""

    def send(self, data: Any) -> None:
        self._unsent += data

    def getresponse(self) -> http.client.HTTPResponse:
        request, self._unsent = self._unsent, b""
        super().send(request)
        return super().getresponse()


class Connection:
    """Safe to share between threads. Requests are sent one at a time, so none overtakes another."""

    def __init__(self, endpoint: str) -> None:
        url = urlsplit(endpoint)
        if url.scheme != "http" or not url.hostname:
            raise InvalidInput(f"OTEL_EXPORTER_OTLP_ENDPOINT must be an http:// URL, not {endpoint!r}")
        self.endpoint = endpoint.rstrip("/")
        self._base_path = url.path.rstrip("/")
        self._http = _OneWrite(url.hostname, url.port, timeout=_TIMEOUT_SECONDS)
        self._lock = threading.Lock()

    def send(self, signal: str, body: bytes) -> None:
        with self._lock:
            try:
                status = self._post(f"{self._base_path}/v1/{signal}", body)
            except (OSError, http.client.HTTPException) as error:
                self._http.close()
                raise TelemetryFault(f"could not send {signal} to {self.endpoint}: {error!r}") from error
        if not 200 <= status < 300:
            raise TelemetryFault(f"the collector at {self.endpoint} answered {status} to {signal}")

    def _post(self, path: str, body: bytes) -> int:
        reused = self._http.sock is not None
        try:
            self._http.request("POST", path, body, _HEADERS)
            response = self._http.getresponse()
        except ConnectionError:
            if not reused:
                raise
            # The collector closes idle connections.
            self._http.close()
            return self._post(path, body)
        response.read()
        return response.status

    def close(self) -> None:
        with self._lock:
            self._http.close()


@dataclass(frozen=True, slots=True)
class _Outcome(BaseHTTPResult):
    def content(self) -> bytes:
        return b""

    def headers(self) -> Mapping[str, str]:
        return {}


class SpanTransport(BaseHTTPTransport):
    """Puts the SDK's exporter on that connection: its own follows HTTP_PROXY and backs off for seconds."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def request(
        self,
        method: str,
        url: str,
        *,
        headers: dict[str, str] | None = None,
        timeout: float | None = None,
        data: bytes | None = None,
    ) -> BaseHTTPResult:
        try:
            self._connection.send("traces", data or b"")
        except TelemetryFault as fault:
            return _Outcome(error=fault)
        return _Outcome(status_code=200)

    def is_connection_error(self, exception: Exception | None) -> bool:
        return False  # True would start the exporter's retries.

    def close(self) -> None:
        self._connection.close()
