"""Words and cells that the reports of sweeps share, and such a report on a terminal."""

from typing import Any

from sim2real_bridge.contract.errors import printable
from sim2real_bridge.gap.report import Bullets, Report, Table, cell
from sim2real_bridge.gap.samples import Difference, Summary

SUMMARY_HEADER = ("success", "95 % interval", "over seeds", "mean cost", "its spread", "worst")


def share(summary: Summary) -> str:
    return f"{summary.successes}/{summary.episodes}"


def percents(ends: tuple[float, float]) -> str:
    return f"{100 * ends[0]:.0f}\N{EN DASH}{100 * ends[1]:.0f}\N{NO-BREAK SPACE}%"


def summary_cells(s: Summary) -> list[Any]:
    ranges = percents(s.interval), percents(s.seed_spread)
    return [share(s), *ranges, s.cost_mean, s.cost_sd, s.cost_worst]


def signed(difference: Difference, scale: float = 1.0) -> str:
    mean = scale * difference.mean + 0.0
    low, high = sorted(scale * end + 0.0 for end in difference.interval)
    ends = f" ({low:+.3g} to {high:+.3g})"
    return f"{mean:+.3g}" + ends * (f"{low:.3g}" != f"{high:.3g}")


def as_text(report: Report, sections: int) -> str:
    """The tables and lists of its first sections, then the verdict."""
    lines: list[str] = []
    for section in report.sections[:sections]:
        for block in section.blocks:
            if isinstance(block, Table):
                rows = [list(map(cell, row)) for row in (block.header, *block.rows)]
                widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
                lines.append(block.caption or section.title)
                lines += ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
            elif isinstance(block, Bullets):
                lines += [section.title, *(f"  {line}" for line in block.lines)]
            else:
                continue
            lines.append("")
    lines += [report.verdict.headline, *report.verdict.lines]
    return "\n".join(map(printable, lines))
