"""Turns samples into medians, spreads and paired ratios, and into Markdown."""

from dataclasses import dataclass, field
from statistics import median

from samplers import Sample

# The first figure of a sample is its headline.
HEADINGS = {
    "rate": "Messages/s",
    "cpu_rate": "Messages/CPU s",
    "busy": "Server busy",
    "p50": "p50 µs",
    "p99": "p99 µs",
    "p999": "p99.9 µs",
    "bytes": "Resident bytes a connection",
    "nanoseconds": "ns an operation",
    "milliseconds": "ms",
}
HIGHER_IS_BETTER = ("rate", "cpu_rate")
COMPARED = (*HIGHER_IS_BETTER, "bytes", "nanoseconds", "milliseconds")


@dataclass
class Result:
    """One row. Samples are by contender, one a round."""

    name: str
    title: str
    samples: dict[str, list[Sample]] = field(default_factory=dict)
    unsupported: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)

    def medians(self, contender: str) -> Sample:
        samples = self.samples[contender]
        return {figure: median(sample[figure] for sample in samples) for figure in samples[0]}

    def spread(self, contender: str) -> float:
        """Half the range of the headline figure, as a share of its median."""
        values = [next(iter(sample.values())) for sample in self.samples[contender]]
        return (max(values) - min(values)) / 2 / median(values) if median(values) > 0 else 0.0

    def leads(self, baseline: str, contender: str) -> Sample:
        """How many times better the baseline is, on each compared figure: the median of the ratios in each round."""
        pairs = list(zip(self.samples.get(baseline, []), self.samples[contender]))
        return {
            figure: median(ours[figure] / theirs[figure] if figure in HIGHER_IS_BETTER
                           else theirs[figure] / ours[figure] for ours, theirs in pairs)
            for figure in COMPARED
            if pairs and all(sample.get(figure, 0) > 0 for pair in pairs for sample in pair)
        }


def format_figure(figure: str, value: float) -> str:
    if figure == "busy":
        return f"{value:.0%}"
    if figure in HIGHER_IS_BETTER and value >= 1e3:
        return f"{value / 1e6:.2f} M" if value >= 1e6 else f"{value / 1e3:.1f} k"
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


def cells(result: Result, baseline: str, contender: str) -> list[tuple[str, str]]:
    """A contender's line of the table, as headings and texts."""
    line = [("Contender", contender)]
    leads = result.leads(baseline, contender)
    for index, (figure, value) in enumerate(result.medians(contender).items()):
        line.append((HEADINGS[figure], format_figure(figure, value)))
        if index == 0:
            line.append(("Spread", f"±{result.spread(contender):.0%}"))
        if figure in COMPARED and baseline in result.samples:
            line.append(("Lead", f"{leads[figure]:.2f}x" if figure in leads and contender != baseline else ""))
    return line


def table(lines: list[list[tuple[str, str]]]) -> str:
    texts = [[heading for heading, _ in lines[0]], *([text for _, text in line] for line in lines)]
    first, *widths = (max(map(len, column)) for column in zip(*texts))
    texts.insert(1, ["-" * first, *(":".rjust(width, "-") for width in widths)])
    return "\n".join(f"| {' | '.join([name.ljust(first), *map(str.rjust, rest, widths)])} |" for name, *rest in texts)


def legend(baseline: str) -> str:
    return (f"Figures are medians, and the spread is half their range. A lead is how many times better `{baseline}` "
            "is on the figure to its left, as the median of the ratios in each round; under 1 is a loss. "
            "Where the server is not fully busy it is not the only limit, so compare messages a CPU second.")


def markdown(result: Result, baseline: str) -> str:
    parts = [f"### {result.title} (`{result.name}`)"]
    if result.samples:
        parts.append(table([cells(result, baseline, contender) for contender in result.samples]))
    if result.unsupported:
        parts.append("Left out: " + ", ".join(f"{name} ({why})" for name, why in result.unsupported.items()) + ".")
    parts += [f"**{name} failed:** {why}" for name, why in result.failed.items()]
    return "\n\n".join(parts)
