"""A quicker event loop, for a service that listens on one port at most."""

try:
    from uvloop import run  # type: ignore[import-not-found, unused-ignore]
except ImportError:  # Only the services image has it.
    from asyncio import run  # type: ignore[assignment, unused-ignore]

__all__ = ["run"]
