"""Put the results of compare.py into docs/speed.md and its chart.

Usage: python -m benchmarks.report RESULTS.json
"""

import json
import os
import platform
import re
import sys
from itertools import groupby
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.compare import number
from benchmarks.targets import TARGETS, Target

DOCS = Path(__file__).parent.parent / "docs"
GENERATED = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- /results -->)", re.DOTALL)
LABELS, SCALE, ROW = 290, 300, 22  # Pixels: for the labels, for a ratio of 1, and for a row.
LONGEST_BAR = 1.6


class Row(NamedTuple):
    target: Target
    medians: dict[str, float]  # By agent.

    @property
    def ratio(self) -> float:
        ours = self.medians["byway"]
        return ours and ours / (self.medians[self.target.peer] or ours)

    @property
    def holds(self) -> bool:
        return self.ratio <= self.target.ratio


def table(rows: list[Row], agents: list[str]) -> str:
    lines = [["", *agents, "Ratio", "Target"], ["---"] + ["--:"] * len(agents) + ["---"] * 2]
    for label, group in groupby(rows, lambda row: row.target.label):
        same = list(group)  # One figure may have a target against each of two peers.
        medians = same[0].medians
        figures = (number(medians[agent]) if agent in medians else "" for agent in agents)
        ratios = ", ".join(f"{row.ratio:.2f} × {row.target.peer}" for row in same)
        verdicts = (f"{row.target.ratio:g}" + ("" if row.holds else " **missed**") for row in same)
        lines.append([label, *figures, ratios, ", ".join(verdicts)])
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def chart(rows: list[Row]) -> str:
    width, height = LABELS + int(SCALE * LONGEST_BAR) + 50, ROW * (len(rows) + 2)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LABELS}" y="15">Byway ÷ peer: shorter is better. A tick is the target.</text>',
        f'<path d="M{LABELS + SCALE} {ROW}V{height - ROW}" stroke="#999"/>',
        f'<text x="{LABELS + SCALE}" y="{height - 7}" text-anchor="middle">the peer</text>',
    ]
    for index, row in enumerate(rows, 1):
        top, bar = index * ROW + 3, SCALE * min(row.ratio, LONGEST_BAR)
        tick, label = SCALE * row.target.ratio, row.target.label.rpartition(",")[0]
        colour = "#2a7ab0" if row.holds else "#d9822b"
        parts += [
            f'<text x="{LABELS - 8}" y="{top + 12}" text-anchor="end">'
            f"{label} ({row.target.peer})</text>",
            f'<rect x="{LABELS}" y="{top}" width="{bar:.0f}" height="15" fill="{colour}"/>',
            f'<path d="M{LABELS + tick:.0f} {top - 2}v19" stroke="black" stroke-width="2"/>',
            f'<text x="{LABELS + max(bar, tick) + 6:.0f}" y="{top + 12}">{row.ratio:.2f}</text>',
        ]
    return "\n".join((*parts, "</svg>\n"))


def machine() -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1]
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    cores = " ".join((str(os.cpu_count()), *processor, "cores"))
    return f"{cores}, {system}, Python {platform.python_version()}"


def main() -> None:
    report = json.loads(Path(sys.argv[1]).read_text())
    rows = [
        Row(
            target,
            {agent: median(runs) for agent, runs in report["results"][target.metric].items()},
        )
        for target in TARGETS
    ]
    versions = report["versions"]
    named = ", ".join(f"{agent} {version.split()[-1]}" for agent, version in versions.items())
    runs = len(report["results"][TARGETS[0].metric]["byway"])
    method = f"Medians of {runs} runs. Versions: {named}.\nMachine: {machine()}."
    results = f"{table(rows, list(versions))}\n{method}\n"
    page = DOCS / "speed.md"
    page.write_text(GENERATED.sub(lambda _: results, page.read_text()))
    (DOCS / "speed.svg").write_text(chart(rows))
    print(results)


if __name__ == "__main__":
    main()
