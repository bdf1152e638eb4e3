"""The one warning in which a reader says what it guessed, dropped or filled."""

import collections
import shlex
import warnings
from collections.abc import Sequence
from typing import Any


class Report:
    """Notes on one file, or on a folder of them, in which like notes are merged.

    `flag_prefix` is what this input's flags start with on the command line, such as "order-".
    """

    def __init__(self, flag_prefix: str = "") -> None:
        self._flag_prefix = flag_prefix
        self._notes: dict[str, str] = {}
        self._counts: collections.Counter[str] = collections.Counter()

    def add(self, text: str) -> None:
        self._notes[text] = text

    def count(self, number: Any, text: str, example: str = "") -> None:
        """Note `text`, with the running total of `number` in place of its braces, unless 0.

        The first "(s)" in it becomes a plural's ending where one is due.
        """
        if number:
            self._counts[text] += int(number)
            self._notes.setdefault(text, text + (f", such as {example}" if example else ""))

    def guess(self, text: str, name: str, otherwise: Any) -> None:
        """Note what was taken for the option `name`, and another value that would override it."""
        self._notes[f"{name}: {text}"] = f"{text} (if not, give {self.option(name, otherwise)})"

    def settle(self, name: str) -> None:
        """Withdraw the guesses at the option `name`, since the file's format leaves no doubt."""
        self._notes = {k: text for k, text in self._notes.items() if not k.startswith(f"{name}: ")}

    def option(self, name: str, value: Any) -> str:
        """How to give an option, as a keyword and as a flag."""
        words = [*sum(value.items(), ())] if isinstance(value, dict) else [value]
        words = [*value] if isinstance(value, tuple) else words
        flag = f"--{self._flag_prefix}{name.replace('_', '-')}"
        return f"{name}={value!r} or {flag} {shlex.join(map(str, words))}"

    def tell(self, source: object, depth: int = 0) -> None:
        """Warn, if there is anything to say, at the line that called the reader, or `depth` up."""
        notes = [_filled(text, self._counts[key]) for key, text in self._notes.items()]
        if notes:
            warnings.warn(f"{source}: " + "; ".join(notes), stacklevel=3 + depth)


def listing(names: Sequence[object], most: int = 10) -> str:
    """Some of `names`, for a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(str(name)[:40] for name in names[:most]) + more


def _filled(text: str, count: int) -> str:
    if not count:
        return text
    return text.replace("{}", f"{count:,}", 1).replace("(s)", "s" * (count > 1), 1)
