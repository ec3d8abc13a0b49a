"""The manual's generated tables say what the code does."""

import generate_docs
import pytest


@pytest.mark.parametrize("page", generate_docs.TABLES)
def test_page_is_up_to_date(page):
    text = (generate_docs.DOCS / page).read_text()
    assert text == generate_docs.updated(page), "run python tools/generate_docs.py"


def test_a_page_without_markers_is_refused(tmp_path, monkeypatch):
    (tmp_path / "legality.md").write_text("<!-- generated: hazards -->\n")
    monkeypatch.setattr(generate_docs, "DOCS", tmp_path)
    with pytest.raises(SystemExit, match="lacks the markers"):
        generate_docs.updated("legality.md")


def test_a_rule_has_a_row_for_each_of_its_fixes():
    rows = [(row[1], row[3]) for row in generate_docs.hazard_rows() if "use`" in row[0]]
    assert rows == [("gfx942, gfx950, gfx9-4-generic", "1 wait state"), ("gfx1100", "`va_vdst(0)`")]
