"""A report's tables as text, CSV and LaTeX. Users' names stay text in each."""

from collections.abc import Collection, Sequence

import pandas as pd

from jaxspec.io.tables.cells import escape

_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # After a row's end, they would be its arguments.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$", "\n": " "}
)


def as_csv(table: pd.DataFrame) -> str:
    """Return a table at full precision, with its index if that has a name."""
    flat = table.reset_index() if any(table.index.names) else table
    cells = flat.copy()
    for name in flat.select_dtypes(["object", "string", "category"]):
        cells[name] = flat[name].map(lambda cell: escape(cell) if isinstance(cell, str) else cell)
    return cells.to_csv(index=False, lineterminator="\n")


def as_latex(
    rows: Sequence[Sequence[str]], caption: str, bold: Collection[tuple[int, int]] = ()
) -> str:
    """Return a ``table`` whose first row is the header. ``bold`` has cells by row and column."""
    lines = []
    for number, row in enumerate(rows):
        cells = [cell.translate(_LATEX) for cell in row]
        cells = [rf"\textbf{{{x}}}" if (number, i) in bold else x for i, x in enumerate(cells)]
        lines.append(" & ".join(cells) + r" \\")
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs,adjustbox}.",
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{caption.translate(_LATEX)}}}",
            r"\begin{adjustbox}{max width=\linewidth}",
            rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}",
            *(r"\toprule", lines[0], r"\midrule", *lines[1:], r"\bottomrule"),
            r"\end{tabular}",
            r"\end{adjustbox}",
            "\\end{table}\n",
        ]
    )


def plain_rows(table: pd.DataFrame) -> list[list[str]]:
    """Return any table as text, the header first, with four significant figures."""
    flat = table.reset_index() if any(table.index.names) else table
    cells = flat.astype(object).map(_plain)
    return [list(map(str, flat.columns)), *cells.to_numpy().tolist()]


def _plain(cell: object) -> str:
    if isinstance(cell, float):
        return "" if pd.isna(cell) else f"{cell:.4g}"
    return str(cell)
