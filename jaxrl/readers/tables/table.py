"""A table whose cells become numbers, times or text on request, or an error naming the row."""

import dataclasses
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxrl.core.errors import InputError
from jaxrl.readers.tables import dates, decimals
from jaxrl.readers.tables.layout import heading_key
from jaxrl.readers.tables.numerals import BARE, CURRENCIES, MISSING, is_number, with_currency
from jaxrl.readers.tables.report import Report, listing

_SLICE = 100_000  # rows to work on at a time


class NoRowsError(InputError):
    """A file with no data in it, which the reader of a folder may pass over."""


@dataclasses.dataclass(frozen=True)
class Table:
    """Columns of text, as from a CSV, or of any type.

    Attributes:
        frame: The cells. Its index holds each row's number in the source, from 1.
        source: The file, for messages.
        separator: That of a CSV, whose rows are called lines. None for other sources.
        has_header: If not, the columns are named "1", "2" and so on, as is one with no heading.
        report: Where all that is guessed or left out is noted.
        decimal: The decimal mark, if the user gave one.
        margins: The cells of the lines around the header, such as a title or units.
    """

    frame: pd.DataFrame
    source: str
    separator: str | None = None
    has_header: bool = True
    report: Report = dataclasses.field(default_factory=Report)
    decimal: str | None = None
    margins: Sequence[Sequence[str]] = ()

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        source: str,
        report: Report | None = None,
        decimal: str | None = None,
    ) -> "Table":
        """A DataFrame as a table. Named index levels, and an index of times, become columns."""
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"{source} must be a pandas DataFrame, not {type(frame).__name__}")
        frame, columns = _by_ticker(frame), {}
        for level, name in enumerate(frame.index.names):
            values = frame.index.get_level_values(level)
            if name is None and isinstance(values, pd.DatetimeIndex):
                name = "datetime"
            if name is not None and name not in frame.columns:
                columns[str(name)] = values
        cells = pd.concat([pd.DataFrame(columns), frame.reset_index(drop=True)], axis=1)
        cells = cells.set_axis(pd.RangeIndex(1, len(cells) + 1)).set_axis(
            [str(name) for name in cells.columns], axis=1
        )
        return cls(cells, source, report=report or Report(), decimal=decimal)

    def __len__(self) -> int:
        return len(self.frame)

    def with_frame(self, frame: pd.DataFrame) -> "Table":
        """Other cells from the same source."""
        return dataclasses.replace(self, frame=frame)

    def rows(self, kept: np.ndarray | slice) -> "Table":
        """The rows that are `kept`, with their numbers."""
        return self.with_frame(self.frame.iloc[kept])

    def release(self, columns: Collection[str]) -> None:
        """Take `columns` out of this very table, to free their memory."""
        for name in columns:
            del self.frame[name]
        pa.default_memory_pool().release_unused()

    def row_name(self, position: int) -> str:
        return f"{'line' if self.separator else 'row'} {self.frame.index[position]}"

    def place(self, position: int) -> str:
        """The file and line of the row at `position`."""
        return f"{self.source}, {self.row_name(position)}"

    def refuse(self, bad: np.ndarray, column: str, cause: str) -> None:
        """Raise `InputError` for the first row that is `bad`, if any, quoting its cell."""
        if bad.any():
            first, more = int(bad.argmax()), int(bad.sum()) - 1
            others = f" ({more:,} more like it)" if more else ""
            cell = str(self.frame[column].iloc[first])[:80]
            raise InputError(f"{self.place(first)}: {column} {cell!r} {cause}{others}")

    def account(self, used: Collection[str | None], reason: str = "have no role") -> None:
        """Note in the report every column that is not `used`."""
        if unused := [name for name in self.frame.columns if name not in used]:
            self.report.add(f"ignored the columns that {reason}: {listing(unused, 30)}")

    def find(self, headings: Iterable[str]) -> str | None:
        """The column that has the first of `headings`, in any letter case, or None."""
        keys = [heading_key(name) for name in self.frame.columns]
        for heading in headings:
            if (count := keys.count(key := heading_key(heading))) > 1:
                raise InputError(f"{self.source}: column {heading} appears twice; rename one")
            if count:
                return str(self.frame.columns[keys.index(key)])
        return None

    def find_each(self, headings: Mapping[str, Iterable[str]]) -> dict[str, str]:
        """For each role in `headings` that has a column, the one that `find` gives."""
        return {role: name for role, names in headings.items() if (name := self.find(names))}

    def labels(self, column: str) -> pd.Categorical:
        """The cells as text in composed Unicode form, with "" for a missing one."""
        codes, distinct = pd.factorize(self.frame[column])
        names = pd.Index([*distinct, ""]).map(str).str.strip().str.normalize("NFC")
        merged, categories = pd.factorize(names)
        return pd.Categorical.from_codes(merged.astype(np.int32)[codes], categories)

    def texts(self, column: str) -> pd.Series:
        """`labels` as plain text."""
        return pd.Series(self.labels(column)).astype(str)

    def without_currency(self, columns: Iterable[str]) -> "Table":
        """With 20.00 for $20.00 in `columns`. A second currency stays, and so is no number."""
        plain = {}
        for name in columns:
            if (cells := self.frame[name]).dtype.kind == "O":
                first = (cell for cell in map(str, cells[:200]) if re.match(with_currency(), cell))
                if sign := next((c for cell in first for c in cell if c in CURRENCIES), None):
                    bare = pc.replace_substring_regex(as_text(cells), with_currency(sign), BARE)
                    plain[name] = pd.arrays.ArrowStringArray(bare)
        if not plain:
            return self
        frame = self.frame.copy(deep=False)
        for name, numbers in plain.items():
            frame[name] = numbers
        return self.with_frame(frame)

    def with_decimal(
        self, columns: Sequence[str], counts: Collection[str] = (), beside: Iterable[str] = ()
    ) -> "Table":
        """With the decimal mark of `columns` settled once, as `numbers` would settle it.

        Args:
            columns: Their names.
            counts: Those that tend to be whole, in which 1.234 is never simply taken as it stands.
            beside: Other columns whose first cells count as evidence, but need not be numbers.
        """
        if self.decimal:
            return self
        is_numeric, witnesses = pd.api.types.is_numeric_dtype, {*beside} - {*columns}
        written = {n: as_text(self.frame[n]) for n in columns if not is_numeric(self.frame[n])}
        others = [
            as_text(cells[:1000])
            for name, cells in self.frame.items()
            if name in witnesses and not is_numeric(cells)
        ]
        mark = decimals.decimal_mark(self, written, counts, typed_in=False, beside=others)
        return dataclasses.replace(self, decimal=mark)

    def numbers(
        self,
        columns: Sequence[str],
        *,
        typed_in: bool = False,
        lenient: bool = False,
    ) -> np.ndarray:
        """`[rows, columns]` as float64, with NaN for an empty cell, "NaN", "n/a", "null" or "?".

        The columns settle the decimal mark together. Raises `InputError` for any other text, and
        where a cell such as 1.234 could be read in two ways.

        Args:
            columns: Their names.
            typed_in: Whether a person wrote the file, so one cell's mark says little of another's.
            lenient: Whether any text is simply NaN.
        """
        values = np.empty((len(columns), len(self)))
        written = {}
        for row, name in zip(values, columns, strict=True):
            if pd.api.types.is_numeric_dtype(self.frame[name]):
                row[:] = self.frame[name].to_numpy(float, na_value=np.nan)
            else:
                written[name] = as_text(self.frame[name])
        mark = self.decimal or decimals.decimal_mark(self, written, (), typed_in)
        for row, name in zip(values, columns, strict=True):
            if name in written:
                decimals.as_floats(written[name], mark, out=row)
                unread = np.isnan(row) & written[name].is_valid().to_numpy()
                fits_other = unread.any() and is_number(written[name][unread.argmax()].as_py())
                hint = f" with the decimal mark {mark!r}" if fits_other else ""
                self.refuse(unread & (not lenient), name, f"is not a number{hint}")
        return values.T

    def times(
        self,
        column: str,
        clock: str | None = None,
        date_format: str | None = None,
        as_written: bool = False,
    ) -> pd.DatetimeIndex:
        """A column as times, with a zone if the source gives one.

        Args:
            column: Dates, or dates with times.
            clock: A second column, with the times of day.
            date_format: A `strptime` format, needed where day and month could change places.
            as_written: Keep the clock time of text with a zone, unless all of it is in UTC.
        """
        times = self.frame[column]
        if clock is not None or not pd.api.types.is_datetime64_any_dtype(times):
            text = _filled(self.frame[column])
            if clock is not None and date_format and not re.search("%[HI]", date_format):
                days, date_format = self.times(column, date_format=date_format), None
                text = _filled(pd.Series(days.tz_localize(None).to_numpy("M8[D]").astype(str)))
            if clock is not None:
                hours = _filled(self.frame[clock]).str.removeprefix("0 days ")  # of a timedelta
                text = dates.joined(text, hours)
            codes, distinct = pd.factorize(text)
            spelt = pd.Series(distinct)
            times = dates.parse_times(spelt, date_format, as_written, self.source, self.report)
            times = pd.Series(times.array.take(codes))
        if (unread := times.isna().to_numpy()).any():
            if date_format:
                cause = f"in the format {date_format}"
            elif unread.all():
                example = self.report.option("date_format", "%d%m%Y %H%M")
                cause = f"in any known spelling; give its own, as in {example}"
            else:
                cause = "like those of the other rows"
            beside = f", with its {clock}," if clock else ""
            self.refuse(unread, column, f"is not{beside} a date or time {cause}")
        return pd.DatetimeIndex(times)


def as_text(cells: pd.Series) -> pa.ChunkedArray:
    """Trimmed text, with null for a missing value. Text that is so already is not copied."""
    text = pa.chunked_array(pa.array(cells.astype("string[pyarrow]")))
    codes = pa.array(MISSING)

    def cleaned(chunk: pa.Array) -> pa.Array:
        if pc.all(pc.string_is_ascii(chunk)).as_py():  # which is twice as fast
            lowered = pc.ascii_lower(trimmed := pc.ascii_trim_whitespace(chunk))
        else:
            lowered = pc.utf8_lower(trimmed := pc.utf8_trim_whitespace(chunk))
        is_missing = pc.is_in(lowered, codes)
        is_clean = not is_missing.true_count and trimmed.equals(chunk)
        return chunk if is_clean else pc.if_else(is_missing, None, trimmed)

    slices = (c[at : at + _SLICE] for c in text.chunks for at in range(0, len(c), _SLICE))
    return pa.chunked_array(map(cleaned, slices), text.type)


def _by_ticker(frame: pd.DataFrame) -> pd.DataFrame:
    """yfinance heads each column with a field and a ticker, in either order."""
    if frame.columns.nlevels == 2:
        for fields, tickers in ((0, 1), (1, 0)):
            if "close" in map(heading_key, frame.columns.get_level_values(fields)):
                named = frame.set_axis(frame.columns.set_names("Ticker", level=tickers), axis=1)
                return pd.DataFrame(named.stack(tickers, future_stack=True))
    return frame


def _filled(cells: pd.Series) -> pd.Series:
    return pd.Series(pd.arrays.ArrowStringArray(as_text(cells))).fillna("")
