"""The terminal's last line is all that many readers see."""

import pytest
from rich.console import Console

from lab.report.terminal import print_conclusion
from lab.store.run_folder import RunFolder
from tests.judge.handmade import Stack
from tests.report.saved import GAP, leak, protected, save, unprotected


@pytest.mark.parametrize(
    ("stack", "meaning"),
    [
        (protected, "every trial went as expected."),
        (lambda: leak(Stack(GAP)), "every trial went as expected, and 1 known gap got through."),
        (unprotected, "attacks got through the open doors, as expected. This setup is not safe."),
    ],
)
def test_a_pass_says_what_got_through(tmp_path, stack, meaning):
    console = Console()
    with console.capture() as printed:
        print_conclusion(console, RunFolder(save(tmp_path / "run", stack())).result(), None)
    assert printed.get().splitlines()[-1].startswith(f"passed: {meaning}")
