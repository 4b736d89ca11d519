#!/usr/bin/env python3
"""Runs the benchmark, then rewrites the tables in docs/performance.md and redraws its chart."""

import argparse
import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

sys.dont_write_bytecode = True  # leaves no cache folder in the source tree
import chart

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "performance.md"
CHART = ROOT / "docs" / "performance.svg"
RESULTS = ROOT / "build" / "performance"

# The arguments of `./dev bench`. The runs that fill one column each are shorter.
BRIEF = ["--seconds=0.15", "--rounds=5"]
NEAR = "--near=200"  # nanoseconds for a round trip between the cores
RUNS = {
    "main": ["release", "--threads=2", NEAR],
    "one": ["release", "--threads=1", *BRIEF],
    "eight": ["release", "--threads=8", *BRIEF],
    "conda": ["conda", "--threads=2", NEAR, *BRIEF],
}

HEADER = (
    "| row | taskscope | baseline | ratio | spread | target "
    "| 1 thread | 8 threads | oneTBB 2023.1 | Taskflow |\n"
    "|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|"
)


@dataclass
class Row:
    """The cells of a line in the benchmark's table, and the numbers behind them."""

    name: str
    threads: str
    cost: str
    baseline: str
    ratio: str
    spread: str
    target: str
    met: str
    peers: str
    numbers: dict

    def headline(self):
        """The figure that the target is about, in bold if it is a miss."""
        figure = self.cost if self.target.startswith("≤") else self.ratio
        return f"**{figure}**" if self.numbers.get("met") == 0 else figure

    def ratio_to_taskflow(self):
        peer = self.numbers.get("best of Taskflow")
        return f"{peer / self.numbers['best of taskscope']:.2f}" if peer else ""


def load(run):
    rows = {}
    for entry in json.loads((RESULTS / f"{run}.json").read_text())["benchmarks"]:
        if "failed" in entry:
            raise SystemExit(f"publish.py: a row of the {run} run failed: {entry['label']}")
        row = Row(*(cell.strip() for cell in entry["label"].split("|")[1:-1]), entry)
        rows[row.name] = row
    return rows


def line(name, runs):
    row, one, eight, conda = (runs[run][name] for run in RUNS)
    limited = row.target.startswith("≤")
    cells = [
        name.partition(": ")[2],
        row.headline() if limited else row.cost,
        row.baseline,
        (row.ratio if limited else row.headline()) + (f" ({row.peers})" if row.peers else ""),
        row.spread,
        row.target,
        *(other.headline() for other in (one, eight, conda)),
        conda.ratio_to_taskflow(),
    ]
    return "| " + " | ".join(cells) + " |"


def sections(runs):
    """The text for each pair of markers: a table for each family of rows, and the score."""
    tables = {}
    for name in runs["main"]:
        tables.setdefault(name.partition(": ")[0], [HEADER]).append(line(name, runs))
    verdicts = [row.numbers["met"] for row in runs["main"].values() if "met" in row.numbers]
    score = f"On 2 threads, {sum(verdicts):.0f} of the {len(verdicts)} rows with a target meet it."
    return {"score": score} | {family: "\n".join(lines) for family, lines in tables.items()}


def rewrite(page, texts):
    for name, text in texts.items():
        between = rf"(?<=<!-- figures: {re.escape(name)} -->\n).*?(?=<!-- end -->)"
        page, found = re.subn(between, lambda _: f"\n{text}\n\n", page, count=1, flags=re.DOTALL)
        if not found:
            raise SystemExit(f"publish.py: {PAGE} needs a <!-- figures: {name} --> marker")
    return page


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--keep",
        nargs="+",
        default=[],
        choices=RUNS,
        help="runs to take from build/performance instead of measuring them again",
    )
    kept = parser.parse_args().keep
    RESULTS.mkdir(parents=True, exist_ok=True)
    for run, arguments in RUNS.items():
        if run not in kept:
            command = [ROOT / "dev", "bench", *arguments, f"--json={RESULTS / run}.json"]
            subprocess.run(command, check=True)

    runs = {run: load(run) for run in RUNS}
    PAGE.write_text(rewrite(PAGE.read_text(), sections(runs)))
    CHART.write_text(chart.draw({name: row.numbers for name, row in runs["main"].items()}))


if __name__ == "__main__":
    main()
