"""Random boards, in any mix of spellings and with any one defect, are never misread."""

import contextlib
import dataclasses
import gzip
import random
import re
import urllib.parse
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxrl import InputError
from jaxrl.envs import bridge
from jaxrl.envs.bridge.notation import ACTION_NAMES, SEATS, deal_text, holdings
from jaxrl.readers.bridge.referee import Auction, Play, deal_actions


@dataclasses.dataclass
class Board:
    number: int
    hands: list
    sides: int
    auction: Auction
    cards: list  # each with its seat
    tricks: int

    def facts(self, played):
        cards = [card for card, _ in self.cards] if played else []
        actions = deal_actions(self.hands) + self.auction.calls + cards
        return actions, self.auction.dealer, self.sides, self.tricks if played else -1

    def lettered(self, seat):
        return "".join(map("".join, zip("SHDC", holdings(self.hands[seat]), strict=True)))

    def calls(self, *names):
        spelt = dict(zip(("Pass", "X", "XX"), names, strict=True))
        return [spelt.get(ACTION_NAMES[call], ACTION_NAMES[call]) for call in self.auction.calls]


def add_any(game, actions):
    for action in actions:
        with contextlib.suppress(InputError):
            game.add(action)
            return action
    raise AssertionError("no action is legal")


def random_board(rng, number):
    deck = rng.sample(range(52), 52)
    hands = [deck[seat::4] for seat in range(4)]
    auction = Auction(rng.randrange(4))
    for call in [52] * rng.randrange(4) + [rng.randrange(55, 65)]:
        auction.add(call)
    while not auction.finished:
        higher = min(auction.bid + rng.randint(1, 5), 89)
        add_any(auction, [rng.choice([52, 52, 52, 53, 54, higher]), 52])
    play, cards = Play(deal_actions(hands), auction), []
    for _ in range(52):
        seat = play.turn
        cards.append((add_any(play, hands[seat]), seat))
    cards = cards[: rng.choice([0, 1, rng.randrange(52), 52])]
    return Board(number, hands, rng.randrange(4), auction, cards, play.declarer_tricks)


def as_pbn(rng, board):
    auction, first, column = board.auction, rng.randrange(4), rng.randrange(4)
    own, other = ("NS", "EW")[:: -1 if auction.declarer % 2 else 1]
    won, lost = f"{own} {board.tricks}", f"{other} {13 - board.tricks}"
    tags = {
        "Dealer": SEATS[auction.dealer],
        "Vulnerable": rng.choice(["None NS EW All", "Love NS EW Both"]).split()[board.sides],
        "Deal": deal_text(board.hands, rng.randrange(4)),
        "Declarer": SEATS[auction.declarer],
        "Contract": auction.contract,
        "Result": rng.choice([board.tricks, won, lost, f"{lost} {won}"]),
    }
    gap = rng.choice([" ", " ", "", "\n"])
    lines = [f'[{name}{gap}"{value}"]' for name, value in rng.sample([*tags.items()], len(tags))]
    calls = ["-"] * ((auction.dealer - first) % 4) + board.calls(
        rng.choice(["Pass", "P"]), "X", "XX"
    )
    calls[-3:] = rng.choice([calls[-3:], ["AP"]])
    lines += [f'[Auction "{SEATS[first]}"]', rng.choice([" ", "\t", " =1= ", " {x} "]).join(calls)]
    rows = [["-"] * 4 for _ in board.cards[::4]]
    for place, (card, seat) in enumerate(board.cards):
        rows[place // 4][(seat - column) % 4] = ACTION_NAMES[card]
    lines += [f'[Play "{SEATS[column]}"]', *map(" ".join, rows), rng.choice(["*", ""])]
    return rng.choice(["\n", "\n\n"]).join([f'[Board "{board.number}"]', *lines, ""])


def as_lin(rng, board):
    auction = board.auction
    hands = [board.lettered(seat) for seat in (2, 3, 0, 1)]
    hands[3] = rng.choice([hands[3], ""])
    calls, cards = board.calls("p", "d", "r"), [ACTION_NAMES[card] for card, _ in board.cards]
    if rng.random() < 0.3:
        query = dict(zip("swne", hands, strict=True)) | {"a": "".join(calls), "p": "".join(cards)}
        query |= {"d": SEATS[auction.dealer], "v": "-neb"[board.sides], "c": board.tricks}
        return f"https://example.org/v.html?{urllib.parse.urlencode(query)}\n"
    margin = f"{board.tricks - auction.level - 6:+}".replace("+0", "=")
    result = ACTION_NAMES[auction.bid][:2] + SEATS[auction.declarer] + "x" * auction.doubling
    listed = rng.random() < 0.5
    text = f"vg|A,1,I,{board.number},9,B,0,C,0|rs|{result}{margin},|" * listed
    text += (
        f"qx|o{board.number}|md|{'3412'[auction.dealer]}{','.join(hands)}|sv|{'oneb'[board.sides]}|"
    )
    text += "".join(f"mb|{call}|" + rng.choice(["", "an|5+ !S|"]) for call in calls)
    text += "".join(f"pc|{card}|" for card in cards) + f"mc|{board.tricks}|" * (not listed)
    return rng.choice([text, f"https://example.org/v.html?lin={urllib.parse.quote(text)}"]) + "\n"


def as_ben(rng, board):
    hands, calls = deal_text(board.hands)[2:], " ".join(board.calls("P", "X", "XX"))
    conditions = f"{SEATS[board.auction.dealer]} {['None', 'N-S', 'E-W', 'Both'][board.sides]}"
    return rng.choice([f"{hands}\n{conditions} {calls}\n", f"{conditions} {hands} {calls}\n"])


def damaged(rng, text):
    """With one defect that leaves a trace. A pass changed into a bid, say, leaves none."""
    pattern, replacements = rng.choice(
        [
            (r'["\[\]|.:,]', [""]),
            (r'["|.]', [r"\g<0>\g<0>"]),
            (r"[AKQJ](?=([AKQJT2-9])[AKQJT2-9])", ["", "x", r"\1"]),
            (r"[ \n|]", [r"\g<0>oops\g<0>", r"\g<0>{", r'\g<0>"']),
            (r"\n", ["\nTotal: 3 boards\n"]),
        ]
    )
    found = rng.choice(list(re.finditer(pattern, text)))
    return text[: found.start()] + found.expand(rng.choice(replacements)) + text[found.end() :]


@pytest.mark.parametrize("write", [as_pbn, as_lin, as_ben])
def test_boards_are_read_right_or_named(write, tmp_path):
    @settings(max_examples=100)
    @given(st.integers(0, 2**32), st.booleans())
    def check(seed, has_defect):
        rng = random.Random(seed)
        truth = [random_board(rng, number + 1) for number in range(3)]
        text = "".join(write(rng, board) for board in truth)
        text = damaged(rng, text) if has_defect else text
        text = rng.choice([str, str.lower, str.upper])(text).replace(
            "\n", rng.choice(["\n", "\r\n"])
        )
        content = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
        (tmp_path / "boards").write_bytes(rng.choice([bytes, gzip.compress])(content))
        with warnings.catch_warnings(record=True, action="always") as caught:
            boards = bridge.read_boards(tmp_path / "boards")

        clean = [board.facts(played=write is not as_ben) for board in truth]
        sides = boards.vul_ns + 2 * boards.vul_ew
        actions = [row[row >= 0].tolist() for row in boards.trajectories]
        found = list(zip(actions, boards.dealer, sides, boards.tricks, strict=True))
        if not (has_defect and caught):
            assert found == clean and not caught, text
        # Beside a defect, a board that is not named may lack cards or its result, and no more.
        named = {problem.line for problem in boards.warnings}
        for line, (actions, dealer, sides, tricks) in zip(boards.line, found, strict=True):
            assert line in named or any(
                (actions, dealer, sides) == (whole[: len(actions)], *conditions)
                and tricks in (result, -1)
                for whole, *conditions, result in clean
            ), text

    check()
