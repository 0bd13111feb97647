import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_python_examples_print_what_the_page_shows(tmp_path):
    page = (ROOT / "docs" / "python.md").read_text()
    code, shown = (
        "".join(re.findall(rf"```{kind}\n(.*?)```", page, re.S)) for kind in ("python", "text")
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == shown
    assert (tmp_path / "tone.png").read_bytes().startswith(b"\x89PNG")
