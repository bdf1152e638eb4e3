"""A table whose cells become numbers, times or text on request, or an error naming the row."""

import dataclasses
import re
import warnings
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxrl.core.errors import InputError
from jaxrl.readers.tables import dates, numerals
from jaxrl.readers.tables.layout import heading_key

MISSING = ("", "nan", "na", "n/a", "#n/a", "null", "none")


@dataclasses.dataclass(frozen=True)
class Table:
    """Columns of text, as from a CSV, or of any type.

    Attributes:
        frame: The cells. Its index holds each row's number in the source, from 1.
        source: The file, for messages.
        separator: That of a CSV, whose rows are called lines. None for other sources.
        has_header: If not, the columns are named "1", "2" and so on.
    """

    frame: pd.DataFrame
    source: str
    separator: str | None = None
    has_header: bool = True

    @classmethod
    def of(cls, frame: pd.DataFrame, source: str) -> "Table":
        """A DataFrame as a table. Named index levels, and an index of times, become columns."""
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"{source} must be a pandas DataFrame, not {type(frame).__name__}")
        if frame.columns.nlevels == 2 and "Ticker" in frame.columns.names:  # as from yfinance
            frame = pd.DataFrame(frame.stack("Ticker", future_stack=True))
        columns = {}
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
        return cls(cells, source)

    def __len__(self) -> int:
        return len(self.frame)

    def rows(self, kept: np.ndarray) -> "Table":
        """The rows that are `kept`, with their numbers."""
        return dataclasses.replace(self, frame=self.frame[kept])

    def place(self, position: int) -> str:
        """The file and line of the row at `position`."""
        return f"{self.source}, {'line' if self.separator else 'row'} {self.frame.index[position]}"

    def refuse(self, bad: np.ndarray, column: str, cause: str) -> None:
        """Raise `InputError` for the first row that is `bad`, if any, quoting its cell."""
        if bad.any():
            first, more = int(bad.argmax()), int(bad.sum()) - 1
            others = f" ({more:,} more like it)" if more else ""
            cell = str(self.frame[column].iloc[first])[:80]
            raise InputError(f"{self.place(first)}: {column} {cell!r} {cause}{others}")

    def find(self, headings: Iterable[str]) -> str | None:
        """The column that has the first of `headings`, in any letter case, or None."""
        for heading in headings:
            found = [name for name in self.frame if heading_key(name) == heading_key(heading)]
            if len(found) > 1:
                raise InputError(f"{self.source}: column {heading} appears twice")
            if found:
                return str(found[0])
        return None

    def texts(self, column: str) -> pd.Series:
        """The cells as text in composed Unicode form, with "" for a missing one."""
        codes, distinct = pd.factorize(self.frame[column])
        names = pd.Index([*distinct, ""]).map(str).str.strip().str.normalize("NFC")
        return pd.Series(names.take(codes))

    def numbers(self, columns: Sequence[str]) -> np.ndarray:
        """`[rows, columns]` as float64, with NaN for an empty cell, "NaN", "n/a" or "null".

        The columns settle the decimal mark together. Raises `InputError` for any other text.
        """
        values = np.empty((len(self), len(columns)))
        written = {}
        for position, column in enumerate(columns):
            if pd.api.types.is_numeric_dtype(self.frame[column]):
                values[:, position] = self.frame[column].to_numpy(float, na_value=np.nan)
            else:
                cells = pc.utf8_trim_whitespace(pa.array(self.frame[column].astype("string")))
                is_missing = pc.is_in(pc.utf8_lower(cells), pa.array(MISSING))
                written[position] = pc.if_else(is_missing, None, cells)
        try:
            for position, cells in written.items():
                values[:, position] = cells.cast(pa.float64())
            # Semicolons go with decimal commas, and so with points between thousands.
            if self.separator == ";" and written:
                self._warn_of_thousands(pd.concat(cells.to_pandas() for cells in written.values()))
        except pa.ArrowInvalid:
            coded = {
                position: pd.factorize(cells.to_pandas()) for position, cells in written.items()
            }
            every = (cell for _, distinct in coded.values() for cell in distinct)
            mark = numerals.decimal_mark(every, self.source)
            for position, (codes, distinct) in coded.items():
                read = [numerals.parse_number(cell, mark) for cell in distinct]
                values[:, position] = np.array([*read, None], float)[codes]
                unread = np.isnan(values[:, position]) & (codes >= 0)
                self.refuse(unread, columns[position], "is not a number")
        return values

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
            as_written: Keep the clock time of text with an offset, unless all of it is in UTC.
        """
        cells = self.frame[column]
        if clock is None and pd.api.types.is_datetime64_any_dtype(cells):
            times = cells
        else:
            text = self.texts(column)
            if clock is not None and date_format and not re.search("%[HI]", date_format):
                days, date_format = self.times(column, date_format=date_format), None
                text = pd.Series(days.strftime("%Y-%m-%d"))
            if clock is not None:
                hours = self.texts(clock)
                if hours.str.isdecimal().all():
                    hours = hours.str.zfill(4 if hours.str.len().max() <= 4 else 6)
                text = text.str.removesuffix(" 00:00:00") + " " + hours
            codes, distinct = pd.factorize(text)
            spelt = pd.Series(distinct)
            if as_written and date_format is None and not spelt.str.endswith("+00:00").all():
                spelt = spelt.str.replace(r"(:\d\d(?:\.\d+)?)\s?[+-]\d\d:?\d\d$", r"\1", regex=True)
            times = dates.parse_times(spelt, date_format, self.source).take(codes)
        cause = "is not a date or time" + (f" in the format {date_format}" if date_format else "")
        if times.notna().any():
            cause += " like those of the other rows"
        self.refuse(times.isna().to_numpy(), column, cause)
        return pd.DatetimeIndex(times)

    def _warn_of_thousands(self, cells: pd.Series) -> None:
        dotted = cells[cells.str.contains(".", regex=False, na=False)]
        if len(dotted) and dotted.str.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}").all():
            warnings.warn(
                f"{self.source}: took the point in {dotted.iloc[0]!r} for a decimal mark; if it "
                "groups thousands, save the file without grouping",
                stacklevel=2,
            )
