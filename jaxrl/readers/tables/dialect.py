"""The options that override what is guessed of a table's file."""

import dataclasses

from jaxrl.core.checks import check_choice, check_count
from jaxrl.core.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Dialect:
    """How a file is written. Whatever is None is judged from the file.

    Attributes:
        encoding: Any of Python's text encodings.
        decimal: The decimal mark, "." or ",".
        header_line: The line of the headings, from 1, or 0 if there are none.
        sheet: The name of a workbook's sheet.
    """

    encoding: str | None = None
    decimal: str | None = None
    header_line: int | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        check_choice("decimal", self.decimal, (None, ".", ","))
        if self.header_line is not None:
            check_count("header_line", self.header_line, low=0, high=1000)
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, TypeError, ValueError):
            raise InputError(
                f"encoding must be a name such as 'cp1252' or 'gbk', not {self.encoding!r}"
            ) from None
