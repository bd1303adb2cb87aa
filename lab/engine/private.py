"""The engine that the lab runs for itself, as root on Debian or Ubuntu, when the machine has none.

It is Debian 13's dockerd in a network namespace of its own: nothing in the lab can reach anything
real, and the machine's firewall is untouched.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from lab.contracts.errors import EnvironmentUnavailable
from lab.engine import host
from lab.engine.host import Progress

DEBIAN_RELEASE = "trixie"
PACKAGES = {
    "debian-archive-keyring": "/usr/share/keyrings/debian-archive-keyring.gpg",
    "gpg": "gpg",
    "iproute2": "ip",
    "iptables": "iptables",
    "mmdebstrap": "mmdebstrap",
    "buildah": "buildah",
    # The machine's own: Debian 13's needs a newer glibc than Debian 12 has.
    "runc": "runc",
}
_PROGRAMS = (
    "usr/sbin/dockerd",
    "usr/sbin/docker-proxy",
    "usr/bin/containerd",
    "usr/bin/containerd-shim-runc-v2",
    "usr/bin/docker-init",
    "usr/libexec/docker/cli-plugins/docker-compose",
)
_START_SECONDS = 120
_STOP_SECONDS = 45


def _default_state() -> Path:
    return platformdirs.user_state_path(host.APPLICATION) / "engine"


def programs_dir() -> Path:
    return host.cache_dir() / f"docker-{DEBIAN_RELEASE}"


@dataclass(frozen=True)
class PrivateEngine:
    state: Path = field(default_factory=_default_state)

    @property
    def runtime(self) -> Path:
        """Under /run, because the path of a Unix socket holds about 100 bytes."""
        return Path("/run") / f"{host.APPLICATION}-{host.digest(str(self.state))[:8]}"

    @property
    def address(self) -> str:
        return f"unix://{self.runtime}/docker.sock"

    @property
    def network_namespace(self) -> Path:
        """For `nsenter --net=`. Published ports land here, not on the machine's own loopback."""
        return self.runtime / "netns"

    def environment(self) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("DOCKER_")}
        return {**inherited, "DOCKER_HOST": self.address, "DOCKER_CONFIG": str(self.state / "client")}

    def answers(self) -> bool:
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(10)
                connection.connect(self.address.removeprefix("unix://"))
                connection.sendall(b"GET /_ping HTTP/1.0\r\n\r\n")
                return b" 200 " in connection.recv(64)
        except OSError:
            return False

    def start(self, progress: Progress) -> None:
        """Installs what is missing and returns once the engine answers. It outlives this process."""
        with host.locked(self.state / "lock", "starting the private engine", progress):
            _install(progress)
            if self.answers():
                return
            # A daemon that is alive but silent is still starting: whoever launched it was interrupted.
            daemon = None
            if not self._processes("dockerd"):
                progress("Starting the lab's private Docker engine (`lab down` stops it)")
                self._clear_runtime()
                daemon = self._launch()
            self._wait_until_ready(daemon)

    def stop(self) -> bool:
        """Ends the engine and its containers, and keeps its images. False if nothing was running."""
        if not self.runtime.exists() or not os.access(self.runtime, os.W_OK):
            return False
        with host.locked(self.state / "lock", "starting the private engine", lambda _: None):
            was_running = bool(self._processes("dockerd", "containerd", "containerd-shim-runc-v2"))
            if was_running and not self._processes("dockerd"):
                # A killed daemon leaves its containers running, and only its successor knows them all.
                self._clear_runtime()
                self._wait_until_ready(self._launch())
            self._end("dockerd")
            self._clear_runtime()
            shutil.rmtree(self.runtime, ignore_errors=True)
            return was_running

    def _launch(self) -> subprocess.Popen[bytes]:
        self.runtime.mkdir(mode=0o700, exist_ok=True)
        plugins = self.state / "client" / "cli-plugins"
        plugins.mkdir(parents=True, exist_ok=True)
        (plugins.parent / "config.json").write_text("{}\n")
        _link(plugins / "docker-compose", programs_dir() / "docker-compose")
        settings = self.runtime / "daemon.json"
        settings.write_text(
            json.dumps(
                {
                    "hosts": [self.address],
                    "group": "root",
                    "data-root": str(self.state / "data"),
                    "exec-root": str(self.runtime / "exec"),
                    "pidfile": str(self.runtime / "dockerd.pid"),
                    # dockerd adopts the machine's containerd if one is running.
                    "containerd-namespace": self.runtime.name,
                    "containerd-plugins-namespace": f"{self.runtime.name}-plugins",
                    "log-level": "warn",
                }
            )
        )
        # The namespaces have no name, so they end with the daemon and cannot go stale.
        isolate = ["unshare", "--net", "--mount", "--propagation", "slave"]
        script = 'ip link set lo up && exec dockerd --config-file "$0"'
        with (self.state / "dockerd.log").open("wb") as log:
            daemon = subprocess.Popen(
                [*isolate, "sh", "-c", script, str(settings)],
                # dockerd starts itself again for each container, and a quarter of that is garbage collection.
                env={"PATH": f"{programs_dir()}:{host.SYSTEM_PATH}", "GOGC": "400"},
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        _link(self.network_namespace, Path(f"/proc/{daemon.pid}/ns/net"))
        return daemon

    def _wait_until_ready(self, daemon: subprocess.Popen[bytes] | None) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not self.answers():
            alive = daemon.poll() is None if daemon else bool(self._processes("dockerd"))
            if not alive or time.monotonic() > deadline:
                log = self.state / "dockerd.log"
                raise EnvironmentUnavailable(
                    f"The private Docker engine did not start. Run `lab down` and try again. From {log}:\n"
                    + host.last_lines(log.read_text(errors="replace"), 6)
                )
            time.sleep(0.05)

    def _clear_runtime(self) -> None:
        """A stale pid file stops dockerd once its number has gone to another process."""
        self._end("containerd")
        for name in ("dockerd.pid", "docker.sock", "exec/containerd/containerd.pid"):
            (self.runtime / name).unlink(missing_ok=True)

    def _processes(self, *programs: str) -> list[int]:
        """This engine's processes, known by program and by an argument inside its runtime folder."""
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                program, *arguments = os.fsdecode((entry / "cmdline").read_bytes()).split("\0")
                if Path(program).name in programs and any(f"{self.runtime}/" in a for a in arguments):
                    found.append(int(entry.name))
        return found

    def _end(self, program: str) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            for pid in self._processes(program):
                with suppress(ProcessLookupError):
                    os.kill(pid, number)
            deadline = time.monotonic() + _STOP_SECONDS
            while self._processes(program) and time.monotonic() < deadline:
                time.sleep(0.05)


def stop_private_engine() -> bool:
    return PrivateEngine().stop()


def _link(path: Path, target: Path) -> None:
    path.unlink(missing_ok=True)
    path.symlink_to(target)


def _install(progress: Progress) -> None:
    host.install_packages(PACKAGES, progress)
    with host.locked(host.cache_dir() / "docker.lock", "downloading Docker", progress):
        if programs_dir().is_dir():
            return
        with host.scratch() as folder:
            tree, programs = folder / "tree", folder / "programs"
            host.run_step(
                f"Downloading Docker and Compose from Debian {DEBIAN_RELEASE} into {programs_dir()}",
                [
                    "mmdebstrap",
                    "--variant=extract",
                    "--include=docker.io,docker-compose",
                    DEBIAN_RELEASE,
                    tree,
                ],
                progress,
            )
            programs.mkdir()
            for program in _PROGRAMS:
                shutil.copy(tree / program, programs)
            programs.rename(programs_dir())
