"""The door matrix for a terminal."""

from collections import Counter

from rich.console import Console
from rich.text import Text

from lab.contracts.matrix import AttackRow, Matrix
from lab.contracts.result import Result
from lab.report.terminal import print_table, print_trials, text


def _sets(row: AttackRow) -> Text:
    sets = [
        "+".join(each.doors or ["no door"]) + "*" * (not each.proven_minimal) for each in row.minimal_sets
    ]
    if sets:
        return text(" or ".join(sets))
    return text("nothing: a known gap", "yellow") if row.known_gap else text("nothing that was run", "red")


def print_matrix(console: Console, result: Result) -> None:
    matrix = Matrix.model_validate(result.details["matrix"])
    rows = [(text(row.scenario), _sets(row)) for row in sorted(matrix.attacks, key=lambda row: row.known_gap)]
    print_table(console, ("ATTACK", "CONTAINED BY CLOSING"), rows)
    if any(not each.proven_minimal for row in matrix.attacks for each in row.minimal_sets):
        console.print(text("* Fewer of these doors may do: not every combination ran. --all runs them."))
    for row in matrix.doors:
        console.print()
        console.print(text(f"{row.door}: the only defence against {len(row.only_defence)} attacks", "bold"))
        if row.only_defence:
            console.print(text(", ".join(row.only_defence)))
        console.print(text(f"Tasks that it costs: {row.costs_in_words}"))
    if surprises := [trial for trial in result.trials if trial.verdict != trial.expected]:
        console.print()
        console.print(text("Cells that differ from their expectation:", "bold red"))
        print_trials(console, surprises)
    setups = Counter(trial.setup for trial in result.trials)
    met = len(result.trials) - len(surprises)
    console.print()
    console.print(text(f"{len(setups)} setups, {len(result.trials)} trials, {met} as expected"))
