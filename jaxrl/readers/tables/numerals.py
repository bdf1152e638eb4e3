"""Numbers written with either decimal mark, and perhaps with groups of thousands."""

import re

MISSING = ("", "nan", "na", "n/a", "#n/a", "<na>", "null", "none", "?")
MINUS = "\N{MINUS SIGN}"
AMBIGUOUS = rf"[+{MINUS}-]?[1-9][0-9]{{0,2}}[.,][0-9]{{3}}"  # 1.234 and 1,234 read either way
_SPACES = " \xa0\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}'\N{RIGHT SINGLE QUOTATION MARK}"
CURRENCIES = "$€£¥￥₹₩"
BARE = r"\1\2\3"  # the number in a match of `with_currency`


def with_currency(signs: str = CURRENCIES) -> str:
    """A regular expression, for Python or Arrow, for a number before or after one of `signs`."""
    sign, number = f"[{_SPACES}]*[{signs}][{_SPACES}]*", f"[+{MINUS}-]?[0-9.,][0-9.,{_SPACES}]*?"
    return f"^(?:([+{MINUS}-]?){sign}({number})|({number}){sign})$"


def grouping(mark: str) -> str:
    """A regular expression for what may stand between groups of digits, beside this mark."""
    return f"[{',' if mark == '.' else '.'}{_SPACES}]"


def pattern(mark: str) -> str:
    """A regular expression, for Python or Arrow, that matches a number with this decimal mark."""
    group, digits = grouping(mark), "[0-9]"
    in_threes = f"[1-9]{digits}{{0,2}}(?:{group}{digits}{{3}})+"
    in_lakhs = f"[1-9]{digits}?(?:{group}{digits}{{2}})+{group}{digits}{{3}}"  # as 12,34,567
    number = f"(?:{digits}+|{in_threes}|{in_lakhs})(?:[{mark}]{digits}*)?|[{mark}]{digits}+"
    return f"[+{MINUS}-]?(?:{number})(?:[eE][+{MINUS}-]?{digits}+)?"


_NUMBER = {mark: re.compile(pattern(mark)) for mark in ".,"}


def parse_number(text: str, mark: str | None) -> float | None:
    """`text` as a number with this decimal mark and optional groups of thousands, or None.

    Where the file's mark is unknown, a point is taken for it and a comma is too ambiguous to read.
    """
    if mark is None:
        return None if "," in text else parse_number(text, ".")
    if not _NUMBER[mark].fullmatch(text := text.strip()):
        return None
    return float(re.sub(grouping(mark), "", text).replace(mark, ".").replace(MINUS, "-"))


def is_number(text: str) -> bool:
    """Whether `text` is a number with either mark."""
    return any(number.fullmatch(text) for number in _NUMBER.values())
