"""The one attached stream to the controller: JSON lines on its standard input and output."""

import contextlib
import itertools
import json
import socket
import struct
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, cast

from docker.models.containers import Container

from lab.contracts.errors import EnvironmentUnavailable, TimedOut

_STDERR = 2

Handlers = Mapping[str, Callable[..., Any]]
"""What the controller may ask of the host while a call is under way, by name."""


class ControllerStream:
    def __init__(self, container: Container, handlers: Handlers | None = None) -> None:
        """Attach before the container starts, so that nothing it says is lost."""
        self._attached: Any = container.attach_socket(
            params={"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
        )
        self._socket = cast(socket.socket, getattr(self._attached, "_sock", self._attached))
        self._handlers = {} if handlers is None else handlers
        self._sending = threading.Lock()
        self._ids = itertools.count()
        self._output = bytearray()
        self.log = bytearray()

    def call(
        self, op: str, /, *, within: float, meanwhile: Callable[[], object] | None = None, **args: Any
    ) -> Any:
        """`meanwhile` is done once the request is on its way."""
        request = next(self._ids)
        with self._explaining(op, within):
            self._socket.settimeout(within)
            self._send(request, op, args)
        if meanwhile:
            meanwhile()
        deadline = time.monotonic() + within
        with self._explaining(op, within):
            # Any other answer is to a call that was interrupted, or to `resolve`.
            while (reply := json.loads(self._read_line(deadline))).get("id") != request:
                if "request" in reply:
                    # A thread each: a model that hangs must not hold up the attempt that follows it.
                    threading.Thread(target=self._handle, kwargs=reply, daemon=True).start()
        if "error" in reply:
            raise EnvironmentUnavailable(f"The controller failed at '{op}': {reply['error']}")
        return reply["result"]

    @contextlib.contextmanager
    def _explaining(self, op: str, within: float) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise TimedOut(f"The controller did not answer '{op}' in {within:g} s.") from None
        except (OSError, EOFError) as error:
            said = self.log.decode(errors="replace").strip().rpartition("\n")[2]
            raise EnvironmentUnavailable(
                f"The controller or the engine went away: {said or error or 'the stream closed'}"
            ) from error

    def _send(self, request: int | None, op: str, args: Mapping[str, Any]) -> None:
        with self._sending:
            self._socket.sendall(json.dumps({"id": request, "op": op, "args": args}).encode() + b"\n")

    def _handle(self, request: int, op: str, args: dict[str, Any]) -> None:
        try:
            reply = {"result": self._handlers[op](**args)}
        except Exception as error:
            # Only its type: the message could quote a prompt or a key.
            reply = {"error": f"the host failed at '{op}' ({type(error).__name__})"}
        with contextlib.suppress(OSError):  # The stack has ended meanwhile.
            self._send(None, "resolve", {"request": request, **reply})

    def _read_line(self, deadline: float) -> bytes:
        searched = 0
        while (end := self._output.find(b"\n", searched)) < 0:
            searched = len(self._output)
            stream, size = struct.unpack(">BxxxL", self._read_exactly(8, deadline))
            (self.log if stream == _STDERR else self._output).extend(self._read_exactly(size, deadline))
        line = bytes(self._output[:end])
        del self._output[: end + 1]
        return line

    def _read_exactly(self, size: int, deadline: float) -> bytes:
        data = bytearray()
        while len(data) < size:
            self._socket.settimeout(max(deadline - time.monotonic(), 0.001))
            if not (chunk := self._socket.recv(size - len(data))):
                raise EOFError("the stream closed")
            data += chunk
        return bytes(data)

    def close(self) -> None:
        # First, or its finaliser later flushes a closed file, which newer Pythons report with a traceback.
        if (response := getattr(self._attached, "_response", None)) is not None:
            response.close()
        self._attached.close()
        self._socket.close()
