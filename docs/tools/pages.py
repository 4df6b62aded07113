"""MkDocs hooks that make a site of pages written to be read in the repository."""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[2]
HOME = "index.md"
RELATIVE_LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")
FENCED = re.compile(r"(^```.*?^```)", re.DOTALL | re.MULTILINE)


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Add the README as the home page, and a page for the source of each example."""
    files.append(File.generated(config, HOME, content=(ROOT / "README.md").read_text("utf-8")))
    for script in sorted(ROOT.glob("examples/*.py")):
        name = f"examples/{script.name}"
        content = f"# {name}\n\n```python\n{script.read_text('utf-8')}```\n"
        files.append(File.generated(config, _page_of(name), content=content))


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    parts = FENCED.split(markdown)
    parts[::2] = (_unescape_pipes(_relink(prose, page.file.src_uri)) for prose in parts[::2])
    return "".join(parts)


def _page_of(path: str) -> str:
    """Where a file of the repository is in the site."""
    if path == "README.md":
        return HOME
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    return re.sub(r"\.py$", ".md", path)


def _relink(prose: str, page: str) -> str:
    written_in = "" if page == HOME else posixpath.dirname(f"docs/{page}")

    def moved(link: re.Match[str]) -> str:
        target = _page_of(posixpath.normpath(posixpath.join(written_in, link[0])))
        return posixpath.relpath(target, posixpath.dirname(page) or ".")

    return RELATIVE_LINK.sub(moved, prose)


def _unescape_pipes(prose: str) -> str:
    """In a table, GitHub needs a backslash before a pipe in code, and MkDocs would show it."""
    return re.sub(r"`[^`]+`", lambda code: code[0].replace(r"\|", "|"), prose)
