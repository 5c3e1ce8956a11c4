import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.gap.report import Bullets, Plot, Report, Section, Series, Table, Verdict

NASTY = '_<script>alert("$x^$")</script>&\x07'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.links = [], "", []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    @property
    def pictures(self):
        encoded = [link.partition(",")[2] for link in self.links if link.startswith("data:")]
        return [ElementTree.fromstring(base64.b64decode(text)) for text in encoded]


def report(*blocks, text="text"):
    return Report(text, Verdict(text, [text]), [Section(text, blocks)])


def test_a_users_text_stays_text_everywhere():
    curves = [Series(NASTY, [0, 1], [0, 1], [0, 0], [1, 2])] * 2
    bars = [Series(NASTY, [NASTY, "b"], [1, 2], [0, 1], [2, 3])]
    blocks = [
        NASTY,
        Bullets([NASTY]),
        Table([NASTY, "n"], [[NASTY, 1.23456], [NASTY, None]], NASTY, [0]),
        Plot(NASTY, NASTY, NASTY, curves, marks={NASTY: 0.5}),
        Plot(NASTY, NASTY, NASTY, bars, "bars"),
    ]
    page = Page(report(*blocks, text=NASTY).html())
    assert "script" not in page.tags
    assert page.text.count(NASTY) == 14
    assert "1.23" in page.text
    assert all(link.startswith(("#", "data:image/svg+xml")) for link in page.links)
    assert ["".join(svg.itertext()).count(NASTY[:-1]) for svg in page.pictures] == [5, 3]


def test_a_long_series_makes_a_small_page_and_keeps_its_spike():
    y = np.random.default_rng(0).normal(size=300_000)
    y[123_457] = 900
    html = report(Plot("p", "x", "y", [Series("s", np.arange(len(y)) / 1e6, y)])).html()
    assert len(html) < 100_000
    assert re.search(r"\b800\b", " ".join(Page(html).pictures[0].itertext()))


def test_no_file_is_replaced(tmp_path):
    report().write(file := tmp_path / "report.html")
    with pytest.raises(FileError, match="is there already"):
        report(text="other").write(file)
    assert "other" not in file.read_text()
