"""What the generated pages share."""

from collections.abc import Iterable

NOTICE = "<!-- Written by `python -m docs.tools.generate`, from the specs in tests/families/. -->"


def row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def table(header: list[str], rows: Iterable[Iterable[str]]) -> str:
    return "\n".join(map(row, [header, ["---"] * len(header), *rows]))
