"""Puts the figures that `scripts/bench --json` saved into docs/performance.md, and draws its charts."""

import argparse
import json
import math
import re
from collections.abc import Sequence
from html import escape
from pathlib import Path

from catalog import CONTENDERS, MAIN_ROWS, TABLES, WIDE_ROWS, Row
from report import Result, format_figure

OURS = "loopyard"
PEERS = [contender.name for contender in CONTENDERS if contender.is_peer]
VARIANTS = [contender.name for contender in CONTENDERS if not contender.is_peer and contender.name != OURS]
NAMES = {"epoll": "Floor", "io_uring": "Bare io_uring", "asio": "Asio", "netty": "Netty", "haproxy": "HAProxy",
         "uwebsockets": "uWebSockets"} | {name: f"`{name.removeprefix('loopyard-')}`" for name in VARIANTS}
UNITS = {"rate": "/s", "bytes": " B", "nanoseconds": " ns", "milliseconds": " ms"}
LEVEL = 0.97  # Rounds differ by more than this, so only a lower ratio is called a loss.


def headline(result: Result) -> str:
    return next(iter(result.samples[OURS][0]))


def lead(result: Result, contender: str) -> float:
    return result.leads(OURS, contender)[headline(result)]


def format_ratio(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 3 else 1 if ratio < 20 else 0}f}"


def own_cell(result: Result) -> str:
    figure = headline(result)
    value, unit = result.medians(OURS)[figure], UNITS[figure]
    if figure == "nanoseconds" and value >= 1e3:
        value, unit = (value / 1e6, " ms") if value >= 1e6 else (value / 1e3, " µs")
    return format_figure(figure, value) + unit


def latency_cell(result: Result) -> str:
    medians = result.medians(OURS)
    return ", ".join(f"{medians[figure]:.0f}" for figure in ("p50", "p99", "p999"))


def ratio_cell(result: Result, contender: str) -> str:
    if contender not in result.samples:
        return ""
    power = 1 if contender in PEERS else -1  # An option is shown over the default.
    ratio = lead(result, contender) ** power
    text = format_ratio(ratio)
    text = f"**{text}**" if float(text) < LEVEL and contender in PEERS else text
    by_cpu = result.leads(OURS, contender).get("cpu_rate", lead(result, contender)) ** power
    return text if 0.9 < by_cpu / ratio < 1.1 else f"{text} ({format_ratio(by_cpu)})"


def table(results: Sequence[Result], contenders: Sequence[str], has_latency: bool) -> str:
    entered = [name for name in contenders if any(name in result.samples for result in results)]
    lines = [["", "Loopyard", *["p50, p99, p99.9 in µs"] * has_latency, *(NAMES.get(name, name) for name in entered)]]
    lines.append(["---", *["--:"] * (len(lines[0]) - 1)])
    for result in results:
        latency = [latency_cell(result)] if has_latency else []
        lines.append([result.title, own_cell(result), *latency, *(ratio_cell(result, name) for name in entered)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def chart(results: Sequence[Result]) -> str:
    """A bar for each row's lead over its best peer. Mid-tones on no background read on light and dark pages alike."""
    def x(ratio: float) -> float:
        return round(520 + 70 * min(max(math.log2(ratio), -2), 3), 1)

    rivalled = [result for result in results if any(name in result.samples for name in PEERS)]
    bottom = 28 + 19 * len(rivalled)
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 890 {bottom + 4}" font-family="sans-serif" '
             'font-size="13" fill="#777e87">', '<text x="748" y="16">over the best peer</text>']
    for ratio in (0.25, 0.5, 1, 2, 4, 8):
        parts.append(f'<path d="M{x(ratio)} 22V{bottom}" stroke="#777e87" opacity="{1 if ratio == 1 else 0.3}"/>'
                     f'<text x="{x(ratio)}" y="16" text-anchor="middle">{ratio:g}×</text>')
    for index, result in enumerate(rivalled):
        ratio, best = min((lead(result, name), name) for name in PEERS if name in result.samples)
        y = 40 + 19 * index
        colour = "#d9662b" if round(ratio, 2) < LEVEL else "#3b86d1"
        parts.append(f'<text y="{y}">{escape(result.title.replace("`", ""))}</text>'
                     f'<text x="372" y="{y}" text-anchor="end">{own_cell(result)}</text>'
                     f'<path d="M{x(1)} {y - 4}H{x(ratio)}" stroke="{colour}" stroke-width="12"/>'
                     f'<text x="748" y="{y}">{format_ratio(ratio)}× {NAMES.get(best, best)}</text>')
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench publish", description=__doc__)
    parser.add_argument("files", nargs="+", type=argparse.FileType(), metavar="FILE.json",
                        help="a row in a later file replaces the same row in an earlier one")
    parser.add_argument("--page", type=Path, default=Path(__file__).resolve().parents[2] / "docs" / "performance.md")
    arguments = parser.parse_args()
    saved = {row["name"]: Result(**row) for file in arguments.files for row in json.load(file)["rows"]}

    def results_of(rows: Sequence[Row], what: str) -> list[Result]:
        """All of them or none, so that a part of a run never shortens a table."""
        missing = [row.name for row in rows if row.name not in saved or OURS not in saved[row.name].samples]
        print(f"{what}: kept, for want of {', '.join(missing)}" if missing else f"{what}: written")
        return [] if missing else [saved[row.name] for row in rows]

    page = arguments.page.read_text()
    for name, rows in TABLES.items():
        if results := results_of(rows, f"table {name}"):
            text = table(results, [*PEERS, *VARIANTS], has_latency=name == "sockets")
            page, found = re.subn(rf"(?<=<!-- {name} -->\n\n)(\|.*\n)*", text + "\n", page)
            if not found:
                parser.error(f"{arguments.page} has no line <!-- {name} -->, with a blank one after it")
    arguments.page.write_text(page)
    for name, rows in (("main", MAIN_ROWS), ("wide", WIDE_ROWS)):
        if results := results_of(rows, f"chart {name}"):
            arguments.page.with_name(f"performance-{name}.svg").write_text(chart(results))


if __name__ == "__main__":
    main()
