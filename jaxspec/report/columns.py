"""Rows of text aligned in columns."""

from collections.abc import Sequence


def align(rows: Sequence[Sequence[str]]) -> str:
    """Align the first column to the left and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in rows
    )
