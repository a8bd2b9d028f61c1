"""A header and one row a sample, whichever way round the file had them."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np
from jaxtyping import Float

from jaxspec.errors import InputError
from jaxspec.io import limits
from jaxspec.io.tables import headings
from jaxspec.io.tables.cells import Cells, is_decimal, number
from jaxspec.spectra.containers import RGB, UNNAMED_CAMERA, Spectra

# What a spreadsheet leaves of a number, or a wavelength that is mistyped or has words around it.
_DAMAGED = re.compile(r"|nan|inf|n/a|#.*|.*\b[3-9][\do][\do]\b.*", re.IGNORECASE)
_SUMMARY = re.compile(
    r"(?:grand )?totals?|s[uo]m(?:me)?|mean|median|average|avg|(?:min|max)(?:imum)?|range|sd"
    r"|std|(?:std?|standard)\W{0,2}dev(?:iation)?|mittelwert|moyenne|media|promedio",
    re.IGNORECASE,
)
_BANDS_TO_A_STRAY = 10
_DATE = re.compile(r"\d[-/:.]\d{1,2}[-/:.]\d")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff\u2028\u2029]+")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Table:
    """Every row is as long as the header."""

    source: Cells
    header: list[str]
    rows: list[list[str]]
    row_places: list[str]
    """Where each sample stands in the file, such as ``line 7``."""
    column_places: list[str]
    titles: tuple[str, ...] = ()
    """What the file says of all its samples, such as their unit."""
    turned: bool = False
    """Whether the samples were columns, whose headings may say what quantity each is."""
    choices: tuple[str, ...] = ()
    """For each row, its quantity, where the file does not say which of them is meant."""

    @cached_property
    def bands(self) -> dict[int, float]:
        """The wavelength of each column that has one."""
        return headings.bands(self.header)

    @cached_property
    def cameras(self) -> dict[str, dict[str, int]]:
        """The column of each of each camera's channels, in `headings.channel_order`."""
        header = ["" if self._is_setting(c) else heading for c, heading in enumerate(self.header)]
        cameras = {}
        for camera, found in headings.channels(header).items():
            columns = dict(found)
            # With other channels a camera may lack one of the three, as R, G and NIR does.
            only_colours = set(columns) <= set(RGB)
            if len(columns) < len(found) or (only_colours and len(columns) < len(RGB)):
                needs = "R, G and B once each" if only_colours else "each channel once"
                given = ", ".join(self.header[column] for _, column in found)
                raise self.error(f"{camera} needs {needs}, but has {given}")
            ordered = sorted(columns, key=headings.channel_order)
            cameras[camera] = {name: columns[name] for name in ordered}
        return cameras

    @cached_property
    def labels(self) -> list[int]:
        """The columns of neither bands nor readings."""
        numeric = set(self.bands).union(*(one.values() for one in self.cameras.values()))
        return [column for column in range(len(self.header)) if column not in numeric]

    @cached_property
    def name_columns(self) -> list[int]:
        """The columns that could name the samples, the likeliest first."""
        filled = [column for column in self.labels if any(self.texts(column))]
        named = [column for column in filled if headings.says_name(self.header[column])]
        worded = [c for c in named if not all(text.isdigit() for text in self.texts(c))]
        first = [c for c in filled[:1] if c == self.labels[0] and not self._is_measured(c)]
        counts = [c for c in [*named, *first] if self._counts_rows(c)]
        # After an index, such as pandas writes, names may stand under any heading.
        following = [c + 1 for c in counts if c + 1 in filled and self._is_of_names(c + 1)]
        titled = [c for c in filled if counts and "name" in self.header[c].lower()]
        following += filter(self._is_of_names, titled)
        return list(dict.fromkeys([*worded, *following, *named, *first]))

    def texts(self, column: int) -> list[str]:
        """Return a column as text that is safe to print."""
        cells = (_CONTROLS.sub(" ", row[column]).strip() for row in self.rows)
        return [unicodedata.normalize("NFC", text) for text in cells]

    def column_labels(self) -> list[list[str]]:
        """Return what stands above each sample, which is nothing where samples are rows."""
        columns = self.labels if self.turned else []
        # Brackets and percent signs may be the wide ones of an East Asian keyboard.
        return [[unicodedata.normalize("NFKC", row[c]) for c in columns] for row in self.rows]

    def names(self) -> tuple[str, ...]:
        """Return each sample's name, or else its number."""
        names = self.texts(self.name_columns[0]) if self.name_columns else [""] * len(self.rows)
        if len(names) > len(set(names)) == 1 and names[0]:
            # One object, measured in several ways that another column tells apart.
            others = (self.texts(c) for c in self.labels if not self._is_measured(c))
            ways = next((texts for texts in others if len(set(texts)) == len(names)), None)
            names = [f"{names[0]} {way}" for way in ways] if ways else names
        elif names[0] and 2 * names.count("") >= len(names):
            names = self._two_level_names() or names
        if len(names) > 2 and _SUMMARY.fullmatch(names[-1].rstrip(":.")):
            fault = f"{names[-1]!r} seems to sum up the samples; remove it, or rename it"
            raise self.error(fault, self.row_places[-1])
        return tuple(name or str(index) for index, name in enumerate(names, 1))

    def spectra(self) -> Spectra:
        """Return the values as stored, in order of wavelength."""
        limits.check(self.source.place, len(self.bands), limits.BANDS, "bands")
        if repeated := [nm for nm, times in Counter(self.bands.values()).items() if times > 1]:
            raise self.error(f"there are two values of each sample for {repeated[0]:g} nm")
        self._check_headings()
        ordered = sorted(self.bands, key=self.bands.__getitem__)
        wavelengths, names = np.array([self.bands[column] for column in ordered]), self.names()
        self._check_strays(ordered, wavelengths)
        self._check_no_band_is_a_channel()
        return Spectra(self._numbers(ordered), wavelengths, names)

    def readings(self) -> dict[str, Float[np.ndarray, "samples _"]]:
        """Return each camera's channels as stored."""
        return {name: self._numbers(list(one.values())) for name, one in self.cameras.items()}

    def note_unread_columns(self, camera: str) -> None:
        """Name the columns of numbers that could be further channels of a camera."""
        known = headings.other_quantities(self.header)
        unread = [
            self.header[column] or self.column_places[column]
            for column in self.labels
            if column not in known and self._is_of_numbers(column) and not self._counts_rows(column)
        ]
        if unread:
            prefix = "" if camera == UNNAMED_CAMERA else f"{camera}_"
            numbers = (f"C{n}" for n in count(len(self.cameras[camera]) + 1))
            free = next(name for name in numbers if name not in self.cameras[camera])
            logger.warning(
                "%s: not read as channels: %s; if one is a channel, give it a heading such as %s",
                self.source.place,
                ", ".join(map(repr, unread)),
                prefix + free,
            )

    def take(self, indices: Sequence[int]) -> "Table":
        """Return the table of some samples."""
        rows, places = [self.rows[i] for i in indices], [self.row_places[i] for i in indices]
        choices = tuple(self.choices[i] for i in indices if self.choices)
        return replace(self, rows=rows, row_places=places, choices=choices)

    def filled_down(self, column: int) -> "Table":
        """Return the table with each gap in a column taken from above, as under a merged cell."""
        rows, above = [], ""
        for row in self.rows:
            rows.append([*row[:column], above := row[column] or above, *row[column + 1 :]])
        return replace(self, rows=rows)

    def without(self, *columns: int) -> "Table":
        """Return the table less some columns."""
        kept = sorted(set(range(len(self.header))) - set(columns))
        header, places, *rows = (
            [row[column] for column in kept]
            for row in (self.header, self.column_places, *self.rows)
        )
        return replace(self, header=header, column_places=places, rows=rows)

    def error(self, fault: str, *places: str) -> InputError:
        """Return the refusal of something in the file."""
        return InputError(f"{', '.join([self.source.place, *places])}: {fault}")

    def _two_level_names(self) -> list[str] | None:
        """Join merged cells, such as a chart's row letters, with the column beside them."""
        first = self.name_columns[0]
        if first + 1 not in self.labels or not all(inner := self.texts(first + 1)):
            return None
        names = list(map(" ".join, zip(self.filled_down(first).texts(first), inner, strict=True)))
        return names if len(set(names)) == len(names) and not self._is_measured(first + 1) else None

    def _counts_rows(self, column: int) -> bool:
        texts = self.texts(column)
        return any(texts == [str(n + start) for n in range(len(texts))] for start in (0, 1))

    def _is_of_names(self, column: int) -> bool:
        texts = self.texts(column)
        worded = all(text and number(text) is None and not _DATE.search(text) for text in texts)
        return worded and len(set(texts)) == len(texts)

    def _is_setting(self, column: int) -> bool:
        """Say whether a heading such as UV stands above words, such as "included"."""
        found = headings.channel(self.header[column])
        if not found or found[1] in RGB:
            return False
        return all(number(row[column]) is None for row in self.rows)

    def _is_of_numbers(self, column: int) -> bool:
        """Say whether most of the cells that are filled hold numbers."""
        filled = [row[column] for row in self.rows if row[column]]
        return 2 * sum(number(text) is not None for text in filled) > len(filled)

    def _is_measured(self, column: int) -> bool:
        return all(is_decimal(row[column]) for row in self.rows)

    def _numbers(self, columns: list[int]) -> Float[np.ndarray, "samples columns"]:
        values = np.array([[number(row[column]) for column in columns] for row in self.rows], float)
        for row, index in np.argwhere(np.isnan(values))[:1].tolist():
            text = self.rows[row][columns[index]]
            fault = f"{repr(text[:40]) if text else 'an empty cell'} is not a number"
            raise self.error(fault, self.row_places[row], self.column_places[columns[index]])
        if doubtful := self._doubtful_mark:
            raise doubtful
        return values

    @cached_property
    def _doubtful_mark(self) -> InputError | None:
        """Find a cell such as 1,234 whose mark, by the rest of the table, may part thousands."""
        numeric = sorted(set(range(len(self.header))) - set(self.labels))
        texts = [row[column] for row in self.rows for column in numeric]
        commas = [text for text in texts if "," in text]
        if not commas:
            return None
        all_decimal = len(commas) == len(texts) and self.source.delimiter != ","
        for marked in ([] if all_decimal else commas, [text for text in texts if "." in text]):
            if marked and all(map(_THOUSANDS.fullmatch, marked)):
                row, index = divmod(texts.index(marked[0]), len(numeric))
                fault = f"{marked[0]!r} is ambiguous; use one decimal mark, and none for thousands"
                return self.error(fault, self.row_places[row], self.column_places[numeric[index]])
        return None

    def _check_strays(self, ordered: list[int], wavelengths: np.ndarray) -> None:
        """Refuse a heading such as a year, which lies further from the bands than they span."""
        gaps = np.diff(wavelengths)
        split = int(gaps.argmax()) + 1
        strays = min(ordered[:split], ordered[split:], key=len)
        if gaps.max() > gaps.sum() / 2 and len(strays) * _BANDS_TO_A_STRAY <= len(ordered):
            raise self.error(
                f"the heading {self.header[strays[0]]!r} is far from the other wavelengths; if it "
                "is none, put a word in it",
                self.column_places[strays[0]],
            )

    def _check_no_band_is_a_channel(self) -> None:
        """Refuse a heading such as 850nm that follows the readings, ahead of shorter bands."""
        channels = [column for camera in self.cameras.values() for column in camera.values()]
        first, *others = (self.bands[column] for column in sorted(self.bands))
        follows_readings = min(self.bands) - 1 in channels
        if follows_readings and len(others) > 1 and others[0] < others[-1] < first:
            raise self.error(
                f"{first:g} nm could be a channel or a band; head a channel NIR{first:g} or C4, or "
                "put the bands in order",
                self.column_places[min(self.bands)],
            )

    def _check_headings(self) -> None:
        """Refuse values that are likely to be a band whose heading was lost or mistyped."""
        first, last = min(self.bands), max(self.bands)
        for column in self.labels:
            heading, beside = self.header[column], first - 1 <= column <= last + 1
            suspect = first < column < last or (beside and _DAMAGED.fullmatch(heading[:80]))
            cells = [row[column] for row in self.rows]
            numeric = all(number(text) is not None for text in cells)
            if suspect and numeric and (column > 0 or any(map(is_decimal, cells))):
                raise self.error(
                    f"it holds numbers, but its heading {heading!r} is not a wavelength; correct "
                    "the heading or remove them",
                    self.column_places[column],
                )
