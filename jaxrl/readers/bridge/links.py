"""Links to BBO's hand viewer that give each hand a parameter, as pairs of LIN."""

import re
import urllib.parse
from collections.abc import Iterator

_DIGIT_OF_SEAT = {"S": "1", "W": "2", "N": "3", "E": "4"}
_RENAMED = {"v": "sv", "b": "ah", "c": "mc"}
_EXPLANATION = re.compile(r"\([^()]*+\)|\{[^{}]*+\}")


def lin_pairs(query: str) -> Iterator[tuple[str, str]]:
    """From the part of a link after its question mark. Other parameters keep their names."""
    pairs = urllib.parse.parse_qsl(query.rstrip(".,;").replace("&amp;", "&"))
    given = {name.lower(): value for name, value in pairs}
    dealer = _DIGIT_OF_SEAT.get(given.pop("d", "")[:1].upper(), "")
    yield "md", dealer + ",".join(given.pop(seat, "") for seat in "swne")
    calls, cards = (_EXPLANATION.sub("", given.pop(name, "")) for name in "ap")
    if not calls.startswith("-"):  # which would give the contract alone
        yield "mb", calls.rstrip("?")
    yield from (("pc", card) for card in re.findall(r"\S(?:10|\S?)", cards))
    yield from ((_RENAMED.get(name, f"{name}="), value) for name, value in given.items())
