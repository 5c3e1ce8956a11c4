import re

from support.files import ROOT

from tools.write_reference import PAGE, page


def test_the_reference_page_is_current():
    assert PAGE.read_text() == page(), "Run `make docs`."


def test_links_lead_to_files():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [(p, t) for p in pages for t in re.findall(r"\]\((?!http|#)([^)#]+)", p.read_text())]
    assert links
    assert [target for file, target in links if not (file.parent / target).exists()] == []
