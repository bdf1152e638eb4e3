"""The lines of the formats that give a game one or two of them."""

import re
from collections.abc import Iterator

_LINE = re.compile(r".*\n?")
_COMMENT = re.compile(r"(?<!#)#++(?:\s.*|$)")  # unlike a spreadsheet's #N/A
_SEPARATORS = str.maketrans(",;|\"'[]()", " " * 9)


def worded_lines(text: str) -> Iterator[tuple[int, list[str]]]:
    """The number and the words of each line that has more than a comment."""
    for number, line in enumerate(_LINE.finditer(text), start=1):
        if words := _COMMENT.sub("", line[0]).translate(_SEPARATORS).split():
            yield number, words
