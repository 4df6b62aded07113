"""Write the manual's tables of families again.

Usage: python -m docs.tools.generate
"""

from docs.tools import families, methods, stats_names

WRITERS = [families, methods, stats_names]

if __name__ == "__main__":
    for writer in WRITERS:
        writer.PAGE.write_text(writer.page(), "utf-8")
