import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from jaxrl import InputError
from jaxrl.envs import bridge
from jaxrl.envs.bridge.notation import deal_text
from tests.readers.test_bridge import BEN, HANDS, IDS, LIN, LINK, PBN, TRAJECTORY, changed

HOLDER = np.argsort(TRAJECTORY[:52]) % 4
RECORD = PBN[: PBN.index("[Declarer")]
# Invented, and different for each seat. Rows from North to West, columns from clubs to no-trump.
TABLE = np.array([[7, 10, 8, 9, 11], [5, 3, 4, 2, 1], [8, 12, 8, 9, 13], [4, 0, 5, 3, 2]])
DIGITS = '[DoubleDummyTricks "b98a7d98c81243523504"]\n'
ROWS = [
    (seat, strain, str(TABLE[row, column]))
    for row, seat in enumerate("NESW")
    for column, strain in enumerate(["C", "D", "H", "S", "NT"])
]
OPTIMUM = '[OptimumResultTable "Declarer;Denomination\\2R;Result\\2R"]\n'
OPTIMUM += "".join(" ".join(row) + "\n" for row in ROWS)


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "deals").write_text(text, encoding="utf-8")
        with warnings.catch_warnings(action="ignore"):
            return bridge.read_deals(tmp_path / "deals")

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        PBN,
        RECORD,
        changed(PBN, '[Dealer "S"]\n', "", "3NT X", "3NT XX"),
        LIN,
        LIN.partition("mb|")[0],
        LINK.partition("&a=")[0],
        BEN,
        f"S Both {HANDS}",
    ],
    ids=range(8),
)
def test_a_deal_needs_no_auction(read, text):
    deals = read(text)
    assert_array_equal(deals.holder, [HOLDER])
    assert (deals.dealer[0], deals.vul_ns[0], deals.vul_ew[0]) == (2, True, True)
    assert_array_equal(deals.tricks, np.full((1, 4, 5), -1))
    assert not deals.errors + deals.warnings


def test_missing_conditions_are_the_usual_ones_and_are_named(read):
    deals = read(f'[Board "6"]\n[Deal "N:{HANDS}"]\n')
    assert (deals.dealer[0], deals.vul_ns[0], deals.vul_ew[0]) == (1, False, True)
    assert "no dealer is given; took East, as is usual for board 6" in deals.warnings[1].cause
    for text in (f"N:{HANDS}\n", " ".join(IDS.split()[:52]) + "\n"):
        deals = read(text * 2)
        assert_array_equal(deals.holder, [HOLDER] * 2)
        assert not (deals.dealer.any() or deals.vul_ns.any() or deals.vul_ew.any())


@pytest.mark.parametrize(
    "tags",
    [
        DIGITS,
        DIGITS.upper() + OPTIMUM,
        OPTIMUM,
        OPTIMUM.replace("NT", "N").replace("\n", "\n\n").lower() + "Generated 900 hands\n",
        '[OptimumResultTable "-Result\\2R;Denomination;Declarer"]\n'
        + "\n".join("\t".join(row[::-1]) for row in ROWS),
        '[Ability "N:B98A7 E:12435 S:D98C8 W:23504"]',
        changed(DIGITS, "b98", "ff8") + OPTIMUM.partition("E C")[0],
    ],
    ids=range(7),
)
def test_spellings_of_a_double_dummy_table(read, tags):
    deals = read(RECORD + tags + "\n\n" + changed(RECORD, '"7"', '"8"'))
    assert_array_equal(deals.tricks, [TABLE, np.full((4, 5), -1)])
    assert not deals.errors + deals.warnings


@pytest.mark.parametrize(
    ("tags", "known", "cause"),
    [
        (changed(DIGITS, "b98", "a98") + OPTIMUM, TABLE != 11, "differ in 1 results"),
        ('[DoubleDummyTricks "b98a7d98c81111111111"]', TABLE > 6, "wherever no contract makes"),
        (f'[DoubleDummyTricks "{"0" * 20}"]', False, "wherever no contract makes"),
        (changed(DIGITS, "b98", "b8"), False, "is not five digits"),
        (changed(OPTIMUM, "N D 10", "N D 14"), False, "'N D 14' is not a seat, a strain"),
        (changed(OPTIMUM, "N D 10", "N 10"), False, "is not a seat, a strain"),
        (changed(OPTIMUM, "N D 10", "N C 10"), False, "two results for N C"),
        (changed(OPTIMUM, "Result\\", "Score\\") + DIGITS, True, "it needs the columns"),
    ],
    ids=range(8),
)
def test_doubtful_tricks_are_unknown(read, tags, known, cause):
    deals = read(RECORD + tags)
    assert_array_equal(deals.tricks[0], np.where(known, TABLE, -1))
    assert cause in deals.warnings[0].cause


def test_reading_deals_as_boards_names_the_remedy(tmp_path):
    (tmp_path / "deals.pbn").write_text(RECORD)
    with pytest.warns(UserWarning, match="there is no auction; read_deals needs none"):
        assert not len(bridge.read_boards(tmp_path / "deals.pbn"))


def test_deals_from_arrays():
    holder = np.array([HOLDER, (HOLDER + 1) % 4, HOLDER[::-1]] * 6)
    deals = bridge.Deals.from_arrays(holder.tolist())
    assert deals.dealer.tolist() == [0, 1, 2, 3] * 4 + [0, 1]
    sides = deals.vul_ns + 2 * deals.vul_ew
    assert sides.tolist() == [0, 1, 2, 3, 1, 2, 3, 0, 2, 3, 0, 1, 3, 0, 1, 2, 0, 1]
    assert deals.deal_id[0] == deals.deal_id[1] != deals.deal_id[2]
    assert (deals.tricks == -1).all()

    deals = bridge.Deals.from_arrays(holder[:2], [TABLE, TABLE - 1], 3, [True, False], False)[::-1]
    assert_array_equal(deals.holder, holder[1::-1])
    assert_array_equal(deals.tricks, [TABLE - 1, TABLE])
    assert_array_equal([deals.dealer, deals.vul_ns, deals.vul_ew], [[3, 3], [0, 1], [0, 0]])
    assert repr(deals) == "<2 deals, 1 with whole tables, 0 errors, 0 warnings>"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"holder": HOLDER}, r"has shape \[52\]"),
        ({"holder": [HOLDER, HOLDER % 3]}, r"row 1 gives them \[26, 13, 13, 0\]"),
        ({"holder": [HOLDER + 256]}, "row 0"),
        ({"holder": [HOLDER, HOLDER[1:]]}, "differ in length"),
        ({"holder": [HANDS]}, "must hold whole numbers"),
        ({"tricks": [TABLE.T]}, r"must be \[1, 4, 5\]"),
        ({"tricks": [TABLE + 1]}, "not 14"),
        ({"tricks": [TABLE / 2]}, "not 3.5"),
        ({"dealer": 4}, "dealer must be a seat"),
        ({"vul_ew": [True, False]}, "vul_ew needs one value or 1"),
    ],
    ids=range(10),
)
def test_bad_arrays_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        bridge.Deals.from_arrays(**{"holder": [HOLDER]} | arguments)


@pytest.mark.slow
def test_published_tables(published_data, read):
    folder = published_data / "bridge"
    for name, count, solved in (("realbridge", 299, 299), ("bbo_helper", 8, 7)):
        deals = bridge.read_deals(folder / "more_games" / f"{name}.pbn")
        assert (len(deals), (deals.tricks >= 0).all((1, 2)).sum()) == (count, solved)

    # No true table is taken for one with fillers.
    with np.load(folder / "bidding" / "deals.npz") as saved:
        known = bridge.Deals.from_arrays(saved["holder"], saved["tricks"])
    games = []
    for holder, table in zip(known.holder, known.tricks, strict=True):
        deal = deal_text([np.flatnonzero(holder == seat) for seat in range(4)])
        digits = "".join(f"{count:x}" for count in table[[0, 2, 1, 3], ::-1].ravel())
        games.append(f'[Deal "{deal}"]\n[DoubleDummyTricks "{digits}"]\n')
    deals = read("\n".join(games))
    assert_array_equal(deals.holder, known.holder)
    assert_array_equal(deals.tricks, known.tricks)
