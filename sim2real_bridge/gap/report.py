"""One HTML page that needs no network and runs no script: a verdict, then sections."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from jinja2 import Environment, StrictUndefined

from sim2real_bridge.contract.files import require_new, write_new
from sim2real_bridge.gap.report_plots import Plot, Series, draw

__all__ = [
    "Block",
    "Bullets",
    "Plot",
    "Report",
    "Section",
    "Series",
    "Table",
    "Verdict",
    "require_new",
]


@dataclass(frozen=True)
class Verdict:
    headline: str
    lines: Sequence[str] = ()
    tone: Literal["good", "warn", "bad"] = "warn"


@dataclass(frozen=True)
class Table:
    """Floats get three digits, and None a dash. The rows in `marked` stand out."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    marked: Sequence[int] = ()

    @property
    def numeric_columns(self) -> set[int]:
        return {i for row in self.rows for i, one in enumerate(row) if isinstance(one, int | float)}


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[str]


Block = str | Bullets | Table | Plot  # a string is a paragraph


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    """Every string is shown as text, whatever it holds."""

    title: str
    verdict: Verdict
    sections: Sequence[Section]

    def html(self) -> str:
        environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
        environment.filters |= {"cell": cell, "picture": _picture, "kind": _kind}
        return environment.from_string(TEMPLATE).render(report=self)

    def write(self, file: Path) -> None:
        """An existing file is never replaced."""
        write_new(file, self.html())


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}"
    return "\N{EN DASH}" if value is None else str(value)


def _kind(block: Block) -> str:
    return type(block).__name__


def _picture(plot: Plot) -> str:
    """In an <img>, a picture can neither run a script nor clash with another's ids."""
    return "data:image/svg+xml;base64," + base64.b64encode(draw(plot)).decode()


TEMPLATE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{{ report.title }}</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2128; background: #fff; max-width: 62rem;
  margin: 0 auto; padding: 1.5rem 1rem 4rem; overflow-wrap: break-word; }
h1 { font-size: 1.6rem; line-height: 1.25; margin: .2rem 0 .6rem; }
h2 { font-size: 1.2rem; margin: 2.2rem 0 .6rem; border-bottom: 1px solid #d0d7de; }
header { border-left: 6px solid; border-radius: 4px; padding: .8rem 1.2rem; }
header p { margin: .4rem 0; }
.good { border-color: #1a7f37; background: #eefbf1; }
.warn { border-color: #9a6700; background: #fff9e5; }
.bad { border-color: #cf222e; background: #fff1f0; }
.title, caption, figcaption { color: #57606a; font-size: .9rem; text-align: left; }
nav { margin-top: 1rem; }
nav a { color: #0b62a4; margin-right: 1rem; display: inline-block; }
.scroll { overflow-x: auto; margin: .8rem 0; }
table { border-collapse: collapse; font-size: .92rem; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #e4e8ec; text-align: left;
  vertical-align: top; }
.number { text-align: right; white-space: nowrap; }
.marked { background: #fff9e5; font-weight: 600; }
figure { margin: 1rem 0; break-inside: avoid; }
img { max-width: 100%; }
</style>
</head>
<body>
<header class="{{ report.verdict.tone }}">
<div class="title">{{ report.title }}</div>
<h1>{{ report.verdict.headline }}</h1>
{% for line in report.verdict.lines %}
<p>{{ line }}</p>
{% endfor %}
</header>
<nav>
{% for section in report.sections %}
<a href="#s{{ loop.index }}">{{ section.title }}</a>
{% endfor %}
</nav>
{% for section in report.sections %}
<section>
<h2 id="s{{ loop.index }}">{{ section.title }}</h2>
{% for block in section.blocks %}
{% if block|kind == "Table" %}
<div class="scroll"><table>
{% if block.caption %}
<caption>{{ block.caption }}</caption>
{% endif %}
{% set numeric = block.numeric_columns %}
<tr>{% for name in block.header %}
<th{% if loop.index0 in numeric %} class="number"{% endif %}>
{{- name }}</th>{% endfor %}</tr>
{% for row in block.rows %}
<tr{% if loop.index0 in block.marked %} class="marked"{% endif %}>{% for value in row %}
<td{% if loop.index0 in numeric %} class="number"{% endif %}>{{ value|cell }}</td>
{% endfor %}</tr>
{% endfor %}
</table></div>
{% elif block|kind == "Plot" %}
<figure><figcaption>{{ block.title }}</figcaption>
<img alt="{{ block.title }}" src="{{ block|picture }}"></figure>
{% elif block|kind == "Bullets" %}
<ul>{% for line in block.lines %}<li>{{ line }}</li>{% endfor %}</ul>
{% else %}
<p>{{ block }}</p>
{% endif %}
{% endfor %}
</section>
{% endfor %}
</body>
</html>
"""
