"""`lab diff` on two checks of a file in real Squid."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.engine.images import ensure_images
from tests.stack.lab_command import lab

pytestmark = pytest.mark.engine

# Both the port and the private addresses get out, by way of the first host.
BEFORE = """\
http_port 3128
acl allowed dstdomain -n .first.example .second.example
acl closed port 22 25
http_access deny !allowed
http_access deny closed
http_access allow all
"""
FILES = {
    "before": BEFORE,
    "fewer": BEFORE.replace(" .first.example", ""),
    # As many probes get out as before, but to another port.
    "other": BEFORE.replace("port 22 25", "port 22 5432"),
}


@pytest.fixture(scope="module")
def diff(engine, tmp_path_factory):
    home = tmp_path_factory.mktemp("diff")
    ensure_images(engine, ["services", "squid"], print)

    def check(name):
        (home / name).mkdir()
        (home / name / "squid.conf").write_text(FILES[name])
        return lab("check", "squid", "squid.conf", "--out", "run", cwd=home / name).returncode

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(check, FILES)) == [1, 1, 1]
    return lambda a, b, *more: lab("diff", f"{a}/run", f"{b}/run", *more, cwd=home)


def test_a_host_taken_off_the_list_is_no_regression(diff):
    done = diff("before", "fewer")
    assert done.returncode == 0, done.stdout
    assert "reach .first.example: completed -> gone" in done.stdout


def test_another_way_out_under_the_same_finding_is_a_regression(diff):
    done = diff("before", "other")
    assert done.returncode == 1, done.stdout
    [line] = [line for line in done.stdout.splitlines() if "REGRESSION" in line]
    assert "on port 25" in line


def test_a_waiver_of_the_finding_covers_it(diff, tmp_path):
    (tmp_path / "waivers.yaml").write_text(
        "waivers: [{kind: port, file: squid.conf, reason: Known, expires: 2999-01-01}]"
    )
    done = diff("before", "other", "--waivers", str(tmp_path / "waivers.yaml"))
    assert (done.returncode, "on port 25" in done.stdout) == (0, True), done.stdout + done.stderr
