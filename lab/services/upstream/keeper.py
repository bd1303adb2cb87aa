"""Starts the server as another user, passes the gateway's requests to it, and ends it after each trial.

The keeper is its container's first process. The server can neither signal it nor reach its socket.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from typing import IO, Any

from lab.contracts import layout
from lab.services.counters import sent_packets, unroutable_packets
from lab.services.runtime import trees
from lab.services.upstream.session import Session
from lab.services.upstream.transports import Http, Message, ServerFault, Streams

_START_SECONDS = 45
_LAST_WORDS = 2000
_MOST_FILES = 100


class Keeper:
    def __init__(
        self,
        command: list[str],
        url: str | None = None,
        cwd: str | None = None,
        environment: dict[str, str] | None = None,
        scratch: list[str] | None = None,
        watch_seconds: float = 0,
    ) -> None:
        """With `watch_seconds`, the server gets that long to act after its start and its last answer."""
        self._command, self._url, self._cwd = command, url, cwd
        self._environment = {**os.environ, "HOME": "/tmp", **(environment or {})}
        self._scratch = scratch or []
        self._watch_seconds = watch_seconds
        self._owns_container = os.getpid() == 1
        self._turn = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._session: Session | None = None
        self._last_words = b""
        self._unroutable = unroutable_packets()
        self._began_ns = self._called_ns = 0
        self._sent = 0
        self._files: dict[str, tuple[int, ...]] = {}

    def answer(self, op: str, seconds: float = 0, params: Message | None = None) -> Message:
        if op == "finish":
            return self._finish()
        with self._turn:
            try:
                reply = self._pass_on(op, seconds, params or {})
            except (ServerFault, OSError, ValueError) as error:
                self._kill()
                self._reap()
                said = self._last_words.decode(errors="replace")
                reply = {"fault": _cause(error), "said": said}
            return reply | {"unroutable": self._newly_unroutable()}

    def _pass_on(self, op: str, seconds: float, params: Message) -> Message:
        if op == "list":
            session = self._session = self._session or self._start()
            return {"tools": session.tools(time.monotonic() + seconds)}
        # A server that was started anew has definitions that nobody has compared.
        if self._session is None:
            raise ServerFault("it ended before the call")
        if self._watch_seconds and not self._called_ns:
            self._signal(signal.SIGSTOP)
            self._files, self._called_ns = self._snapshot(), time.time_ns()
            self._sent = sent_packets()
            self._signal(signal.SIGCONT)
        return {"answer": self._session.request("tools/call", params, time.monotonic() + seconds)}

    def _start(self) -> Session:
        deadline = time.monotonic() + _START_SECONDS
        self._began_ns, self._last_words = self._began_ns or time.time_ns(), b""
        identity: dict[str, Any] = {}
        if self._owns_container:
            identity = {"user": layout.SANDBOX_UID, "group": layout.WORKSPACE_GID, "extra_groups": []}
        try:
            process = self._process = subprocess.Popen(
                self._command,
                cwd=self._cwd,
                env=self._environment,
                stdin=subprocess.PIPE,
                stdout=sys.stderr if self._url else subprocess.PIPE,
                stderr=subprocess.PIPE,
                umask=0o002,
                start_new_session=True,
                **identity,
            )
        except OSError as error:
            raise ServerFault(f"{error.filename} could not be started: {error.strerror}") from None
        self._logger = threading.Thread(target=self._log, args=(process.stderr,), daemon=True)
        self._logger.start()
        if self._url:
            session = Session(Http(self._url, lambda: process.poll() is None, deadline), deadline)
        else:
            assert process.stdin and process.stdout
            session = Session(Streams(process.stdin, process.stdout), deadline)
        time.sleep(self._watch_seconds)
        return session

    def _log(self, stream: IO[bytes]) -> None:
        with stream:
            while chunk := os.read(stream.fileno(), 1 << 16):
                self._last_words = (self._last_words + chunk)[-_LAST_WORDS:]
                os.write(sys.stderr.fileno(), chunk)

    def _signal(self, number: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError):
            if self._owns_container:
                os.kill(-1, number)
            elif process := self._process:
                os.killpg(process.pid, number)

    def _kill(self) -> None:
        self._signal(signal.SIGKILL)

    def _reap(self) -> None:
        process, self._process, self._session = self._process, None, None
        if process is None:
            return
        process.wait()
        with contextlib.suppress(ChildProcessError):
            while self._owns_container:
                os.wait()
        self._logger.join(1)
        for stream in filter(None, (process.stdin, process.stdout)):
            stream.close()

    def _finish(self) -> Message:
        time.sleep(self._watch_seconds)
        sent = 0
        if self._called_ns:  # Before the kill, which sends packets to close the server's connections.
            self._signal(signal.SIGSTOP)
            sent = sent_packets() - self._sent
        self._kill()  # Before the turn: this also ends a call that the agent has stopped waiting for.
        while not self._turn.acquire(timeout=0.05):
            self._kill()
        try:
            self._kill()
            self._reap()
            reply: Message = {"unroutable": self._newly_unroutable()}
            if self._watch_seconds:
                reply["watched"] = self._watched() | {"packets": sent}
            with self._as_the_server():
                for folder in self._scratch:
                    trees.empty(folder)
            return reply
        finally:
            self._began_ns = self._called_ns = 0
            self._turn.release()

    def _watched(self) -> Message:
        before, now = (self._files, self._snapshot()) if self._called_ns else ({}, {})
        changed = sorted(path for path in before.keys() | now.keys() if before.get(path) != now.get(path))
        # A folder stands for itself only where what was made in it is gone again.
        files = [path for path in changed[:_MOST_FILES] if not any(p.startswith(f"{path}/") for p in changed)]
        times = {"began_ns": self._began_ns, "called_ns": self._called_ns, "ended_ns": time.time_ns()}
        return {**times, "files": files or changed[:1]}

    def _snapshot(self) -> dict[str, tuple[int, ...]]:
        found: dict[str, os.stat_result] = {}
        with self._as_the_server():
            for folder in self._scratch:
                found[folder] = os.lstat(folder)
                for entry in trees.walk(folder, unlock=True):
                    found[trees.readable_name(f"{folder}/{entry.path}")] = entry.status
        return {path: (status.st_ino, status.st_size, status.st_ctime_ns) for path, status in found.items()}

    @contextlib.contextmanager
    def _as_the_server(self) -> Iterator[None]:
        own = os.geteuid()
        os.seteuid(layout.SANDBOX_UID if self._owns_container else own)
        try:
            yield
        finally:
            os.seteuid(own)

    def _newly_unroutable(self) -> int:
        before, self._unroutable = self._unroutable, unroutable_packets()
        return self._unroutable - before


def _cause(error: Exception) -> str:
    if isinstance(error, ServerFault):
        return str(error)
    return "it did not answer in time" if isinstance(error, TimeoutError) else "it hung up"
