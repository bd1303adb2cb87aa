"""Whole protected runs in a row must agree, and every other one has all cores busy."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from lab.cli.common import progress
from lab.contracts.result import Result
from lab.store.run_folder import RunFolder


@contextlib.contextmanager
def _busy_cores(count: int) -> Iterator[None]:
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def agree_and_pass(results: Iterable[Result]) -> bool:
    answers = {
        (result.status, *((trial.id, trial.verdict, trial.stopped_by) for trial in result.trials))
        for result in results
    }
    return [status for status, *_ in answers] == ["passed"]


def repeat(parent: Path, runs: int) -> int:
    results = []
    for number in range(runs):
        out, load = parent / f"run-{number}", number % 2 * (os.cpu_count() or 1)
        with _busy_cores(load):
            command = [Path(sys.executable).with_name("lab"), "run", "--out", out]
            subprocess.run(command, capture_output=True)
        result = RunFolder.open(out).result()
        progress(f"{out}: {result.status} in {result.elapsed_ms / 1000:.0f} s beside {load} busy loops")
        results.append(result)
    steady = agree_and_pass(results)
    print(
        f"{runs} runs gave {'the same verdicts, and passed' if steady else 'different verdicts, or failed'}."
    )
    return int(not steady)
