"""Reading Markdown tables from a script's output, joining them, and putting them on a page."""

import re

TABLE = r"(?:^\|.*\|\n)+"
SLOT = re.compile(rf"^(<!-- (?P<run>[\w-]+): table (?P<number>\d+) -->\n\n){TABLE}", re.MULTILINE)


def tables_in(output):
    return re.findall(TABLE, output, re.MULTILINE)


def joined(tables):
    """One table from several of the same shape. Cells that differ become "first / second"."""

    def cell(variants):
        return (
            variants[0] if len(set(variants)) == 1 else f" {' / '.join(map(str.strip, variants))} "
        )

    def row(variants):
        return "|".join(map(cell, zip(*(line.split("|") for line in variants), strict=True))) + "\n"

    return "".join(map(row, zip(*(table.splitlines() for table in tables), strict=True)))


def runs_on(page):
    """The names of the runs that a page takes tables from, in order."""
    return list(dict.fromkeys(slot["run"] for slot in SLOT.finditer(page)))


def filled(page, tables):
    """The page, with the table under each `<!-- run: table n -->` taken from `tables[run]`."""
    return SLOT.sub(lambda slot: slot[1] + tables[slot["run"]][int(slot["number"]) - 1], page)
