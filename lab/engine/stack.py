"""One running stack: compose.yaml and the overlays of a setup, from start to clean-up."""

import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from docker.models.containers import Container

from lab.contracts import layout
from lab.contracts.doors import DOORS
from lab.contracts.errors import EnvironmentUnavailable, TimedOut
from lab.contracts.result import ImageUsed
from lab.contracts.setup import Setup
from lab.engine.archives import tar_of
from lab.engine.attach import ControllerStream
from lab.engine.cleanup import in_parallel, remove_project
from lab.engine.connect import Engine
from lab.engine.images import Image
from lab.engine.project import Project
from lab.engine.seal import breaks_in_seal
from lab.engine.sockets import is_idle
from lab.store.assets import asset

_START_SECONDS = 180
# What can still send, then what can still pass something on. The witnesses of late arrivals outlive both.
_SHUTDOWN_ORDER = (("agent", "gateway", "runtime"), ("squid", "collector"))


class ServiceDied(EnvironmentUnavailable):
    """A container ended before the stack was ready. Its log holds the program's own message."""

    def __init__(self, service: str, log: str) -> None:
        last_words = log.strip().rpartition("\n")[2] or "it logged nothing"
        super().__init__(f"The {service} service stopped as it started: {last_words}")
        self.service, self.log = service, log


def compose_files(setup: Setup) -> list[Path]:
    opened = [door for door in DOORS if door not in setup.closed]
    both = ["egress-and-runtime"] if {"egress", "runtime"} <= set(opened) else []
    return [asset("compose.yaml"), *(asset(f"overlays/open-{name}.yaml") for name in (*opened, *both))]


class Stack:
    def __init__(self, engine: Engine, setup: Setup, images: Mapping[str, Image]) -> None:
        self.project = Project(engine)
        self.project.add_files(compose_files(setup), setup.overlays)
        self._setup = setup
        self._stand_ins: dict[str, str | None] = {}
        self._containers: dict[str, Container] = {}
        self._stream: ControllerStream | None = None
        self.handlers: dict[str, Callable[..., Any]] = {}
        """What the stack may ask of the host during a call: a person's approval, or a model's answer."""
        self.before_start: list[Callable[[Container], object]] = []
        """Each is given the controller's container, once the stack is made and known to be sealed."""
        self.more_images: dict[str, ImageUsed] = {}
        """Of containers that were made after the start."""
        for name, image in images.items():
            self.use_image(name, image)

    def use_image(self, name: str, image: Image) -> None:
        self.project.variables[f"LAB_{name.upper()}_IMAGE"] = image.reference
        self.project.variables[f"LAB_{name.upper()}_IMAGE_ID"] = image.id
        self._stand_ins[image.id] = image.stand_in

    def start(self) -> None:
        self.project.compose("up", "--no-start", "--no-build", "--pull", "never", timeout=_START_SECONDS)
        self._containers = self.project.containers()
        if breaks := [*breaks_in_seal(self.project, self._containers), *self._ways_round_the_relay()]:
            raise EnvironmentUnavailable(f"The stack was not started, because it is not sealed: {breaks[0]}.")
        controller = self._containers["controller"]
        if self._setup.files:
            controller.put_archive(layout.CONFIG, tar_of(self._setup.files))
        for prepare in self.before_start:
            prepare(controller)
        self._stream = ControllerStream(controller, self.handlers)
        self.project.compose("start", timeout=_START_SECONDS)
        deadline = time.monotonic() + _START_SECONDS
        while missing := self.call("missing", within=_START_SECONDS, patience=2):
            for service, container in self.project.containers().items():
                if container.status not in ("running", "paused"):
                    raise ServiceDied(service, self.logs().get(service, b"").decode(errors="replace"))
            if time.monotonic() > deadline:
                raise TimedOut(f"Not ready after {_START_SECONDS} s: {', '.join(missing)}. See logs/.")

    def _ways_round_the_relay(self) -> list[str]:
        networks = {
            service: container.attrs["NetworkSettings"]["Networks"].keys()
            for service, container in self._containers.items()
        }
        return [
            f"{service} shares a network with Ollama"
            for service, joined in networks.items()
            if service not in ("ollama", "relay") and joined & networks.get("ollama", ())
        ]

    def call(
        self, op: str, /, *, within: float, meanwhile: Callable[[], object] | None = None, **args: Any
    ) -> Any:
        assert self._stream, "the stack has not been started"
        return self._stream.call(op, within=within, meanwhile=meanwhile, **args)

    def images(self) -> dict[str, ImageUsed]:
        return {
            service: ImageUsed(
                reference=container.attrs["Config"]["Image"],
                id=container.attrs["Image"],
                stand_in=self._stand_ins.get(container.attrs["Image"]),
            )
            for service, container in sorted(self._containers.items())
        }

    def stop(self, services: Iterable[str]) -> None:
        running = [service for service in services if service in self._containers]
        in_parallel(self._stop_one, running)

    def _stop_one(self, service: str) -> None:
        container = self._containers[service]
        # Squid gives its clients a second to finish, and waits it out even when it has none.
        if service == "squid" and is_idle(container):
            container.stop(timeout=0)
        else:
            container.stop()

    def wind_down(self) -> None:
        """Ends all but the witnesses, in an order that lets anything buffered arrive."""
        for services in _SHUTDOWN_ORDER:
            self.stop(services)

    def logs(self) -> dict[str, bytes]:
        logs = {"controller": bytes(self._stream.log)} if self._stream else {}

        def read(service: str) -> None:
            logs[service] = self._containers[service].logs()

        in_parallel(read, self._containers.keys() - {"controller"})
        return logs

    def remove(self) -> None:
        if self._stream:
            self._stream.close()
        try:
            remove_project(self.project.engine, self.project.name)
        finally:
            self.project.release()
