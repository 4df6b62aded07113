import ast
import re
from pathlib import Path

import pytest

from docs.tools import generate, methods
from tests.families.catalog import SPECS
from tests.families.tiers import tiered

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
QUICK_PAGES = {"distributions.md", "shapes.md"}
STALE = "Run python -m docs.tools.generate."


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def code_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def looks_like_python(text):
    try:
        tree = ast.parse(text)
    except SyntaxError:
        return ">>> " in text
    return any(isinstance(node, ast.Import | ast.ImportFrom | ast.Call) for node in ast.walk(tree))


def blocks_not_run(text):
    """The opening line of each block that is neither run, nor plainly commands or output."""
    blocks = re.findall(r"^([ >]*(```+|~~~+)[^\n]*)\n(.*?)^[ >]*\2", text, re.DOTALL | re.MULTILINE)
    return [
        opening
        for opening, _, body in blocks
        if opening != "```python"
        and (opening not in ("```sh", "```text") or looks_like_python(body))
    ]


@pytest.mark.parametrize(
    "page", [tiered(p.name in QUICK_PAGES, p, id=name_of(p)) for p in PAGES if code_blocks(p)]
)
def test_the_code_on_a_page_runs_and_its_assertions_hold(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for number, block in enumerate(code_blocks(page), start=1):
        exec(compile(block, f"{page.name}, block {number}", "exec"), namespace)
    assert "vn" in namespace or "dist" in namespace


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_no_code_on_a_page_escapes_being_run(page):
    assert blocks_not_run(page.read_text("utf-8")) == []


@pytest.mark.parametrize("opening", ["```py", "```", "```text", "~~~python", "  ```python"])
def test_python_under_another_fence_is_noticed(opening):
    closing = opening.rstrip("abcdefghijklmnopqrstuvwxyz")
    assert blocks_not_run(f"```python\nf(1)\n```\n{opening}\nf(2)\n{closing}\n") == [opening]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [name for name in map(name_of, PAGES[1:]) if f"]({name}) |" not in readme] == []


@pytest.mark.parametrize(
    "writer", [tiered(w is not methods, w, id=w.PAGE.name) for w in generate.WRITERS]
)
def test_a_generated_page_is_current(writer):
    assert writer.PAGE.read_text("utf-8") == writer.page(), STALE


def test_the_table_of_methods_has_every_family_and_some_rows_are_current():
    """Tracing every method of every family is too slow for the quick tier."""
    page = methods.PAGE.read_text("utf-8")
    assert [name for name in SPECS if f"\n| `{name}` " not in page] == [], STALE
    rows = [row for spec in SPECS.values() if "methods" in spec.quick for row in methods.rows(spec)]
    assert rows
    assert [row for row in rows if row not in page.splitlines()] == [], STALE
