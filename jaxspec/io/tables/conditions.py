"""Choosing among the sheets, the measurement conditions or the columns in one file."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from jaxspec.errors import InputError
from jaxspec.io.tables.table import Table

EVERY = "all"

_KNOWN = r"(M[0-3]|SC[IE]|SPIN|SPEX|INC(?:LUDED)?|EXC(?:LUDED)?)"
_VALUE = re.compile(rf"(?:.*[-_ (\[])?{_KNOWN}[)\]]?", re.IGNORECASE)
# Alone, M1 and M2 are the names of a chart's patches.
_IN_NAME = re.compile(rf".+[-_ (\[]{_KNOWN}[)\]]?", re.IGNORECASE)
_HEADING = re.compile(r"(?:meas\w*\.?[ _])?(?:condition|geometry|mode|filter)", re.IGNORECASE)
_QUANTITY = re.compile(r"reflect|transmi|absor[bp]", re.IGNORECASE)

logger = logging.getLogger(__name__)


def choose(path: object, tables: Sequence[Table], wanted: str | None) -> Table:
    """Return the samples of the condition that is ``wanted``, or of the only one."""
    if wanted == EVERY and len(tables) == 1:
        return tables[0]
    if len(tables) == 1 and tables[0].turned and wanted in tables[0].row_places:
        return tables[0].take([tables[0].row_places.index(wanted)])
    choices = {}
    for table in tables:
        for condition, part in _split(table).items():
            name = table.source.name if len(tables) > 1 else ""
            choices[f"{name} {condition}".strip() or table.source.condition] = part
    if list(choices) == [""] and _QUANTITY.search(wanted or "") and (said := modes(choices[""])):
        choices = {said[0]: choices[""]}
    if len(choices) == 1 and (not wanted or "" in choices):
        if wanted:
            logger.info("%s states no conditions, so all of it is read", path)
        return next(iter(choices.values()))
    word = (wanted or "").lower()
    exact = [name for name in choices if name.lower() == word]
    if word and len(found := exact or [name for name in choices if word in name.lower()]) == 1:
        return choices[found[0]]
    listed = ", ".join(map(repr, list(choices)[:12]))
    if wanted:
        raise InputError(f"{path} has no one condition or sheet {wanted!r}; it has {listed}")
    every = f", or {EVERY}" * (len(tables) == 1)
    things = "columns that could be meant" if tables[0].choices else "conditions or sheets"
    raise InputError(
        f"{path} holds several {things}; give --condition one of {listed}{every} (for grid, "
        "--config.data.condition; for a lamp or a camera, first convert the file)"
    )


def modes(table: Table) -> list[str]:
    """Return each sample's quantity, if a column such as ``Mode`` gives it."""
    for column in table.labels:
        if _HEADING.fullmatch(heading := table.header[column]) and "filter" not in heading.lower():
            texts = table.texts(column)
            if all(texts) and any(map(_QUANTITY.search, texts)):
                return texts
    return []


def _parts(table: Table, values: Sequence[str]) -> dict[str, Table]:
    indices: dict[str, list[int]] = defaultdict(list)
    for index, value in enumerate(values):
        indices[value].append(index)
    return {value: table.take(chosen) for value, chosen in indices.items()}


def _split(table: Table) -> dict[str, Table]:
    if table.choices:
        return _parts(table, table.choices)
    if len(set(stated := modes(table))) > 1:
        return _parts(table, stated)
    for column in sorted(table.labels, key=lambda column: column in table.name_columns):
        filled = table if all(row[column] for row in table.rows) else table.filled_down(column)
        values = _conditions_in(filled, column)
        if len(set(values)) > 1:
            # A column that says nothing but the condition would pass for the names.
            is_all = [text.upper() for text in filled.texts(column)] == values
            rest = table.without(column) if is_all else table
            rest = rest.filled_down(rest.name_columns[0]) if rest.name_columns else rest
            return _parts(rest, values)
    return {"": table}


def _conditions_in(table: Table, column: int) -> list[str]:
    """Return each sample's condition, or nothing if this column is not about them."""
    texts = table.texts(column)
    recur = all(texts) and min(Counter(texts).values()) > 1
    pattern = _IN_NAME if column in table.name_columns and not recur else _VALUE
    matches = [pattern.fullmatch(text[-80:]) for text in texts]
    if all(matches):
        return [match[1].upper() for match in matches if match]
    return texts if recur and _HEADING.fullmatch(table.header[column]) else []
