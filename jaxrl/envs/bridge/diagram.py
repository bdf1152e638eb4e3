"""A board as text and as HTML. Both take a state whose leaves are NumPy arrays."""

from typing import TYPE_CHECKING

import numpy as np

from jaxrl.envs.bridge import notation
from jaxrl.envs.bridge.notation import ACTION_NAMES, SEAT_NAMES, SUIT_SYMBOLS, SUITS
from jaxrl.envs.bridge.scoring import score_ns

if TYPE_CHECKING:
    from jaxrl.envs.bridge.state import BridgeState

Table = list[list[str]]

_COMPASS = ((None, 0, None), (3, None, 1), (None, 2, None))
_WEST_FIRST = (3, 0, 1, 2)


def as_text(state: "BridgeState") -> str:
    def lines(table: Table, width: int) -> str:
        return "\n".join("".join(cell.ljust(width) for cell in row).rstrip() for row in table)

    hands = [
        [SEAT_NAMES[seat], *(f"{suit} {ranks}" for suit, ranks in _suits(state, seat))]
        for seat in range(4)
    ]
    compass = [
        ["" if seat is None else hands[seat][line] for seat in row]
        for row in _COMPASS
        for line in range(5)
    ]
    tables = [lines(table, 7) for table in (_auction(state), _tricks(state)) if table]
    return "\n\n".join([_conditions(state), lines(compass, 16), *tables, _status(state)])


def as_html(state: "BridgeState") -> str:
    def hand(seat: int | None) -> str:
        if seat is None:
            return ""
        suits = (f"{_symbol(suit)} {ranks}" for suit, ranks in _suits(state, seat))
        return "<br/>".join([f"<b>{SEAT_NAMES[seat]}</b>", *suits])

    def listing(table: Table) -> str:
        body = [[_with_symbols(cell) for cell in row] for row in table[1:]]
        return _html_table([[f"<b>{name}</b>" for name in table[0]], *body])

    compass = _html_table([[hand(seat) for seat in row] for row in _COMPASS])
    tables = "".join(listing(table) for table in (_auction(state), _tricks(state)) if table)
    layout = "display:flex;flex-wrap:wrap;gap:2em;align-items:flex-start"
    return (
        f'<div><p>{_conditions(state)}</p><div style="{layout}">{compass}{tables}</div>'
        f"<p>{_status(state)}</p></div>"
    )


def calls_of(state: "BridgeState") -> list[int]:
    """The auction, from its bits. They leave out only passes, which the seats imply."""
    calls: list[int] = []
    for bit in _set_bits(np.asarray(state.auction_words)):
        if bit >= 8:
            bid, kind = divmod(bit // 4 - 2, 3)
            calls += [notation.PASS] * ((bit - int(state.dealer) - len(calls)) % 4)
            calls.append(notation.PASS + kind if kind else notation.FIRST_BID + bid)
    return calls + [notation.PASS] * (int(state.num_calls) - len(calls))


def _set_bits(words: np.ndarray) -> list[int]:
    return np.flatnonzero((words[:, None] >> np.arange(32, dtype=np.uint32)) & 1).tolist()


def _suits(state: "BridgeState", seat: int) -> list[tuple[str, str]]:
    """The cards left or, once the game is over, those dealt."""
    cards = _set_bits(np.asarray(state.hand_words[seat]))
    if state.phase == notation.OVER:
        cards += state.played[state.played_by == seat].tolist()
    holdings = notation.holdings(cards)
    return [(suit, ranks or "-") for suit, ranks in zip(SUITS[::-1], holdings, strict=True)]


def _conditions(state: "BridgeState") -> str:
    vulnerable = notation.vulnerability_name(bool(state.vul_ns), bool(state.vul_ew))
    return f"Dealer: {SEAT_NAMES[state.dealer]}. Vulnerable: {vulnerable}."


def _auction(state: "BridgeState") -> Table:
    cells = [""] * _WEST_FIRST.index(state.dealer) + [ACTION_NAMES[c] for c in calls_of(state)]
    rows = [cells[start : start + 4] for start in range(0, len(cells), 4)]
    return [[SEAT_NAMES[seat] for seat in _WEST_FIRST], *rows] if state.num_calls else []


def _tricks(state: "BridgeState") -> Table:
    rows = []
    for start in range(0, int(state.num_played), 4):
        seats, cards = (x[start : start + 4].tolist() for x in (state.played_by, state.played))
        names = {seat: ACTION_NAMES[card] for seat, card in zip(seats, cards, strict=True)}
        rows.append([SEAT_NAMES[seats[0]], *(names.get(seat, "") for seat in _WEST_FIRST)])
    return [["Lead", *(SEAT_NAMES[seat] for seat in _WEST_FIRST)], *rows] if rows else []


def _status(state: "BridgeState") -> str:
    parts = []
    if state.last_bid >= 0 and state.passes >= 3:
        name = notation.contract_name(notation.FIRST_BID + int(state.last_bid), int(state.doubling))
        parts.append(f"Contract: {name} by {SEAT_NAMES[state.declarer]}.")
        parts.append(f"Declarer has {state.declarer_tricks} of {state.num_played // 4} tricks.")
    elif state.passes == 4:
        parts.append("Passed out.")
    if state.first_illegal >= 0:
        parts.append(f"Action {state.first_illegal} was illegal.")
    if state.phase == notation.DEAL:
        parts.append(f"{-state.step_count} cards are still to be dealt.")
    elif state.phase != notation.OVER:
        verb = "call" if state.phase == notation.AUCTION else "play"
        parts.append(f"{SEAT_NAMES[state.turn]} to {verb}.")
    elif state.num_played == notation.NUM_CARDS:
        parts.append(f"North-South score {int(score_ns(state)):+d}.")
    return " ".join(parts)


def _symbol(suit: str) -> str:
    style = ' style="color:#d22"' if suit in "DH" else ""
    return f"<span{style}>{SUIT_SYMBOLS[SUITS.index(suit)]}</span>"


def _with_symbols(cell: str) -> str:
    if cell not in ACTION_NAMES:
        return cell
    return "".join(_symbol(letter) if letter in SUITS else letter for letter in cell)


def _html_table(table: Table) -> str:
    cell = '<td style="text-align:left;vertical-align:top;padding:0.1em 0.6em">{}</td>'
    rows = ("".join(map(cell.format, row)) for row in table)
    body = "".join(f'<tr style="background:none">{row}</tr>' for row in rows)
    return f"<table>{body}</table>"
