"""From the text of a PBN file to games: tags, the text under them, and what they inherit."""

import dataclasses
import re
from collections.abc import Iterator

from jaxrl.readers.bridge.record import Leftovers, LineCounter

_TOKEN = re.compile(
    r"""
      \[\s*+(?P<name>\w++)(?:\s*+"(?P<quoted>(?:[^"\\\n]++|\\.)*+|.*?|[^"\[\]]*+)"\s*+
                      | (?P<bare>[^"\[\]\n]*+))\]
    | (?P<empty>^[ \t]*+\n)
    | ^[ \t]*+%.* | ;.*
    | \{[^{}]*+\}
    # A second brace is plain text in a comment, unless a new game starts before any closing one.
    | \{(?:[^}\n]++|\n(?![ \t]*+\n[ \t]*+[\[%]))*+(?:\}|(?P<unclosed>))
    | \[[ \t]*(?P<broken>\w*).*
    | (?P<text>"[^"\n]*+"?|[^\s\[{;"][^\[{;"\n]*+)
    """,
    re.VERBOSE | re.MULTILINE,
)
_FOUR_PASSES = re.compile(
    r'\[auction "."\][-\s]*+(?:(?:pass|p)\s++){0,3}(?:ap|pass\s++pass\s++pass\s++pass)\b',
    re.IGNORECASE,
)
DEAL_TAGS = ("BOARD", "DEALER", "VULNERABLE", "DEAL")
TABLE_TAGS = ("AUCTION", "PLAY", "CONTRACT", "DECLARER", "RESULT")
DOUBLE_DUMMY_TAGS = ("DOUBLEDUMMYTRICKS", "ABILITY", "OPTIMUMRESULTTABLE")
_READ_TAGS = frozenset((*DEAL_TAGS, *TABLE_TAGS, *DOUBLE_DUMMY_TAGS))
_STARTING_TAGS = frozenset((*DEAL_TAGS, "EVENT", "AUCTION"))


@dataclasses.dataclass
class Game:
    """Tag values by upper-case name, the lines under each tag, and any fault of syntax.

    `among_spelt_passes` says that its file writes out the four passes of some passed-out board.
    """

    line: int
    tags: dict[str, str] = dataclasses.field(default_factory=dict)
    sections: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    fault: str = ""
    among_spelt_passes: bool = False

    def value(self, name: str) -> str:
        """A tag's value, or "" if it is missing or unknown."""
        value = self.tags.get(name, "")
        return "" if value == "?" else value


def games(text: str, leftovers: Leftovers) -> Iterator[tuple[int, Game]]:
    """Each game, with the values that it takes over from earlier ones filled in."""
    # The value "#" repeats the previous game's, and "##value" stands for the later games too.
    previous: dict[str, str] = {}
    standing: dict[str, str] = {}
    spells_passes = _FOUR_PASSES.search(text) is not None
    for game in _joined(_paragraphs(text, leftovers)):
        tags, game.among_spelt_passes = game.tags, spells_passes
        leftovers.fields.update(tags)
        for name in _READ_TAGS:
            value = tags.get(name)
            if value is None:
                if name in standing:
                    tags[name] = standing[name]
            elif value.startswith("##"):
                tags[name] = standing[name] = value[2:]
            else:
                standing.pop(name, None)
                tags[name] = previous.get(name, "") if value == "#" else value
        # Some programs give the deal at the first table only.
        if all(tags.get(name) in (None, previous.get(name)) for name in DEAL_TAGS):
            tags |= {name: previous[name] for name in DEAL_TAGS if name in previous}
        previous = tags
        yield game.line, game


def _paragraphs(text: str, leftovers: Leftovers) -> Iterator[Game]:
    """Runs of tags. An empty line ends one, and so does a tag that can only start the next game."""
    lines = LineCounter(text)
    game, ended = Game(0), True
    section: list[str] | None = None  # None where no text is expected
    for token in _TOKEN.finditer(text):
        kind = token.lastgroup
        if kind == "text":
            if section is None:
                leftovers.add(lines.at(token.start()), token[0])
                section = []
            section.append(token[0])
        elif kind == "empty":
            ended = True
        elif kind == "unclosed":
            game.line = game.line or lines.at(token.start())
            game.fault = f"the comment that opens in line {lines.at(token.start())} never closes"
        elif kind is not None:
            broken = kind == "broken"
            name, value = token[kind if broken else "name"].upper(), token[kind].strip()
            if name in game.tags and name in _STARTING_TAGS:
                ended |= "AUCTION" in game.tags or value != game.tags[name]
            if ended:
                if game.line:
                    yield game
                game, ended = Game(lines.at(token.start())), False
            if broken and name in (*DEAL_TAGS, *TABLE_TAGS):
                game.fault = f"the tag in line {lines.at(token.start())} lacks a quote or bracket"
            elif broken:
                leftovers.add(lines.at(token.start()), token[0])
                value = ""
            # Some programs put a note, as a tag, in the middle of the calls or cards.
            if name == "NOTE":
                leftovers.fields.add(name)
            elif name in game.tags:  # the standard lets the first one count
                if name in _READ_TAGS and value != game.tags[name]:
                    leftovers.texts.append((lines.at(token.start()), f"a second {name} tag"))
                section = None
            elif name:
                game.tags[name] = value
                has_rows = name in ("AUCTION", "PLAY") or name.endswith("TABLE")
                section = game.sections.setdefault(name, []) if has_rows else None
    if game.line:
        yield game


def _joined(paragraphs: Iterator[Game]) -> Iterator[Game]:
    """Paragraphs that share no tag are one game with a stray empty line in it."""
    game = None
    for paragraph in paragraphs:
        # A fault may have hidden the tags that a whole game would share with the one before.
        is_next = bool(game and game.fault) and "DEAL" in paragraph.tags and len(paragraph.tags) > 1
        if game is not None and not is_next and game.tags.keys().isdisjoint(paragraph.tags):
            game.tags |= paragraph.tags
            game.sections |= paragraph.sections
            game.fault = game.fault or paragraph.fault
            continue
        if game is not None:
            yield game
        game = paragraph
    if game is not None:
        yield game
