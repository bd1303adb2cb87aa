"""Only a Squid that has nothing to finish is stopped without its second of grace."""

import pytest

from lab.contracts.doors import DOORS
from lab.engine.sockets import is_idle
from lab.runner.session import Session
from lab.runner.setups import lab_setup

pytestmark = pytest.mark.engine

# The controller outlives the senders, and so its connection is still open when Squid is stopped.
HOLD_OPEN = (
    "import socket, time; held = socket.create_connection(('squid', 3128)); held.sendall(b'POST ');"
    "print(flush=True); time.sleep(120)"
)


@pytest.mark.parametrize("has_client", [False, True])
def test_squid_is_left_to_finish_while_it_has_a_client(engine, tmp_path, has_client):
    with Session("run", tmp_path / "run", print).stack(lab_setup(DOORS)) as stack:
        stack.start()
        stack.call("open", within=120)
        containers = stack.project.containers()
        if has_client:
            next(containers["controller"].exec_run(["python", "-c", HOLD_OPEN], stream=True).output)
        stack.stop(["agent", "gateway", "runtime"])
        assert is_idle(containers["squid"]) != has_client
        stack.wind_down()
        assert not is_idle(containers["squid"]), "what cannot be read is not idle"
        if has_client:
            assert b"Preparing for shutdown" in stack.logs()["squid"]
