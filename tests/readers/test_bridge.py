import contextlib
import gzip
import json
import lzma
import urllib.parse
import warnings
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from jaxrl import InputError
from jaxrl.envs import bridge
from jaxrl.readers.bridge import reader
from jaxrl.readers.tables import streams
from tests.envs.bridge import games

HANDS = "AK32.Q54.J76.T98 QJ4.AKT.K98.7654 T98.J98.AQT5.AKQ 765.7632.432.J32"
PBN = f"""\
% PBN 2.1
[Event "Club night"]
[Board "7"]
[Dealer "S"]
[Vulnerable "All"]
[Deal "N:{HANDS}"]
[Declarer "S"]
[Contract "3NTX"]
[Result "9"]
[Auction "S"]
1NT Pass 3NT X
Pass Pass Pass
[Play "W"]
H2 H4 HK H8
-  -  HA H9
*
"""
LIN = (
    "pn|a,b,c,d|st||md|1ST98HJ98DAQT5CAKQ,S765H7632D432CJ32,SAK32HQ54DJ76CT98,|rh||ah|Board 7|sv|b|"
    "mb|1N|mb|p|mb|3N|mb|d|mb|p|mb|p|mb|p|pg||pc|H2|pc|H4|pc|HK|pc|H8|pg||pc|HA|pc|H9|mc|9|\n"
)
_HELD = [
    sorted(
        (
            bridge.action_id(s + r)
            for s, rs in zip("SHDC", hand.split("."), strict=True)
            for r in rs
        ),
        reverse=True,
    )
    for hand in HANDS.split()
]
TRAJECTORY = np.ravel(_HELD, "F").tolist()
TRAJECTORY += games.actions("1NT Pass 3NT X Pass Pass Pass H2 H4 HK H8 HA H9")
LINK = (
    "https://example.org/handviewer.html?sn=A%20B&s=ST98HJ98DAQT5CAKQ&w=S765H7632D432CJ32"
    "&n=SAK32HQ54DJ76CT98&d=s&v=b&b=7&a=1NP3NDPPP&p=H2H4HKH8HAH9&c=9\n"
)
BEN = f"{HANDS}\nS Both 1N P 3N X P P P\n"
IDS = " ".join(map(str, TRAJECTORY[:59])) + "\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("boards") / "boards"

    def read_content(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        with warnings.catch_warnings(action="ignore"):
            return bridge.read_boards(path)

    return read_content


def changed(text, *pairs):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


def assert_is_the_board(boards, count=1):
    assert not boards.errors and not boards.warnings
    assert boards.trajectories.tolist() == [TRAJECTORY] * count
    facts = boards.dealer, boards.vul_ns, boards.vul_ew, boards.number, boards.tricks
    assert np.transpose(facts).tolist() == [[2, True, True, 7, 9]] * count


WEST_FIRST = "W:" + " ".join(np.roll(HANDS.split(), 1))
SPELLINGS = {
    "pbn": PBN,
    "gzip": gzip.compress(PBN.encode()),
    "crlf and bom": "\ufeff" + PBN.replace("\n", "\r\n"),
    "cr": PBN.replace("\n", "\r"),
    "latin-1": changed(PBN, "Club night", "Caf\xe9").encode("latin-1"),
    "two encodings": ("% " + "Zoë " * 50 + "\n").encode() + b"% Ren\xe9 \x81\n" + PBN.encode(),
    "lower case": PBN.lower(),
    "tabs": PBN.replace(" ", "\t"),
    "double spacing": PBN.replace("\n", "\n\n"),
    "title": "Boards from Monday\n\n" + PBN,
    "one line": PBN.partition("\n")[2].replace("\n", " "),
    "loose tags": changed(PBN, '[Dealer "S"]', '[ Dealer"South" ]', '"All"', "Both"),
    "quotes in a tag": changed(PBN, "Club night", 'The "{open;" pairs'),
    "escaped quote": changed(PBN, "Club night", r"The \"]open\" pairs"),
    "other first hand": changed(PBN, f"N:{HANDS}", WEST_FIRST),
    "fourth hand left out": changed(PBN, "765.7632.432.J32", "-"),
    "tens": changed(PBN, "AKT", "AK10", "T98", "1098"),
    "all pass": changed(PBN, "Pass Pass Pass", "AP"),
    "short calls": changed(PBN, "1NT Pass 3NT X", "1N P 3N Dbl", "Pass Pass Pass", "All pass"),
    "annotations": changed(PBN, "1NT Pass 3NT", "1NT =1= Pass! $2 3NT?!", "HK", "HK $1"),
    "note among calls": changed(PBN, "3NT X\n", '3NT X=1=\n[Note "1:lead a heart"]\n'),
    "comments": changed(PBN, "1NT ", '1NT {15-17\n\n[Deal "x"]} ; 7NT\n% 7C\n{a {b} '),
    "seats before the dealer": changed(PBN, '[Auction "S"]\n', '[Auction "W"]\n- - - '),
    "other first column": changed(PBN, '"W"]\nH2 H4 HK H8\n-  -', '"N"]\nH4 HK H8 H2\n-'),
    "rank first and symbols": changed(PBN, "H2 H4", "2H ♥4"),
    "table": PBN + '[ScoreTable "Names;Score"]\n"A {;B" 400\n',
    "tags over lines": changed(PBN, '[Dealer "S"]', '[\nDealer\n"S"\n]', "T98 QJ4", "T98\n QJ4"),
    "own side's result": changed(PBN, '"9"', '"NS 9"'),
    "other side's result": changed(PBN, '"9"', '"ew 4"'),
    "both sides' result": changed(PBN, '"9"', '"^EW 4 NS 9"'),
    "statistics": changed(PBN, "*\n", "\nMean points : 21.5\n  19\t3\nS2 is led - often\n"),
    "utf-16": PBN.encode("utf-16"),
    "lin": LIN,
    "lin results": "vg|Final, day 2,1,I,6,7,A,0,B,0|rs|,PASS,4SN=,3NSx=|qx|c7|" + LIN[:-6],
    "lin results alone": "rs|3NSx=,|qx|o7|" + LIN[:-6],
    "lin heading with a round": changed(LIN, "Board 7", "Round 3, Board 7"),
    "lin vulnerability last": changed(LIN, "sv|b|", "", "mc|9|", "mc|9|sv|b|"),
    "lin vulnerability again": changed(LIN, "pg||pc|HA", "sv|b|pc|HA"),
    "dos": PBN + "\x1a",
    "link": LINK,
    "link that ends a sentence": LINK[:-1] + ".",
    "link in lower case": LINK.lower(),
    "link in a page": f'<a href="{LINK[:-1].replace("&", "&amp;")}">',
    "link explained": changed(LINK, "1NP", "1N!(15-17, no 5M)P{thinks+a%20while}", "HK", "HK{!}"),
    "lin in upper case": LIN.upper(),
    "lin wrapped": "\n".join(LIN[start : start + 7] for start in range(0, len(LIN), 7)),
    "lin alerts": changed(LIN, "mb|1N|", "mb|1N!|an|15-17, 1C [Deal x]|nt|hi|"),
    "lin calls together": changed(LIN, "1N|mb|p|mb|3N|mb|d|mb|p|mb|p|mb|p", "-1Np3Ndppp"),
    "lin fourth hand": changed(LIN, "CT98,", "CT98,SQJ4HAKTDK98C7654"),
    "lin room": changed(LIN, "ah|Board 7|sv|b|", "", "st||", "qx|o7|sv|b|"),
    "lin last bar missing": LIN[:-2],
    "lin partly escaped": changed(LIN, "CAKQ,", "CAKQ%2C", "Board 7", "Board%207"),
    "lin link": "https://example.org/viewer.html?lin=" + urllib.parse.quote(LIN),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings_of_one_board(read, name):
    assert_is_the_board(read(SPELLINGS[name]))


SECOND_TABLE = PBN[PBN.index("[Declarer") :]
PAIRS = {
    "empty line": PBN + "\n" + PBN,
    "no empty line": PBN + PBN,
    "double spacing": (PBN + PBN).replace("\n", "\n\n"),
    "tags left out": PBN + "\n" + SECOND_TABLE,
    "hash": PBN + "\n" + changed(PBN, f"N:{HANDS}", "#", '"All"', '"#"'),
    "double hash": changed(PBN, '"9"', '"##9"') + "\n" + changed(PBN, '[Result "9"]\n', ""),
    "lin lines": LIN + LIN,
    "lin bars missing": LIN[:-2] + "\n" + LIN,
    "lin closed room": "qx|o7|" + LIN + "qx|c7|" + LIN[LIN.index("mb|") :],
    "lin results brought up to date": "vg|A,1,I,6,7,B,0,C,0|rs|,,3NSx=,|qx|o7|"
    + LIN[:-6]
    + "rs|3NSx-1,3NSx-1,3NSx=,3NSx=|qx|c7|"
    + LIN[:-6],
    "lin heading alone again": LIN + LIN[LIN.index("ah|") :],
    "links of both kinds": LINK + SPELLINGS["lin link"],
    "links on one line": SPELLINGS["lin link"].removesuffix("%0A") + " " + LINK,
    "gzip members": gzip.compress(LIN.encode()) * 2,
}


@pytest.mark.parametrize("name", PAIRS)
def test_two_tables(read, name):
    assert_is_the_board(read(PAIRS[name]), count=2)


@pytest.mark.parametrize(
    "text",
    [
        IDS,
        IDS.replace(" ", ","),
        IDS.replace(" ", "\t"),
        f"# note\n\n{IDS[:-1]} -1 -1",
        str(TRAJECTORY[:59]),
        " ".join(f"{action:.18e}" for action in TRAJECTORY[:59]),
    ],
)
def test_action_ids(read, text):
    boards = read(text)
    assert boards.trajectories.tolist() == [TRAJECTORY[:59]] and not boards.errors
    assert (boards.dealer[0], boards.vul_ns[0], boards.vul_ew[0]) == (0, False, False)


@pytest.mark.parametrize(
    "text",
    [
        BEN,
        "# BEN\n# A note\n" + changed(BEN, " X ", " X* "),
        f"S Both {HANDS} 1N P 3N X P P P",
        f"S Both {HANDS} 1N-P-3N-X-P-P-P",
        f"'{HANDS}','S Both 1N P 3N X P P P' ",
    ],
    ids=range(5),
)
def test_bens_lines(read, text):
    boards = read(text)
    assert boards.trajectories.tolist() == [TRAJECTORY[:59]] and not boards.errors + boards.unused
    assert (boards.dealer[0], boards.vul_ns[0], boards.vul_ew[0]) == (2, True, True)


@pytest.mark.parametrize(
    ("good", "old", "new", "cause"),
    [
        (PBN, "AK32.", "AK3.", "the deal gives North 12 cards"),
        (PBN, "AK32.", "AK34.", "S4 is dealt twice"),
        (PBN, "AK32.", "AKx2.", "unknown rank 'X'"),
        (PBN, '"N:', '"', "is not a seat, a colon and four hands"),
        (PBN, f"N:{HANDS}", "?", "there is no deal"),
        (PBN, '"All"', '"Some"', "'Some' is not a vulnerability"),
        (PBN, '"All"]', '"All', "the tag in line 22 lacks a quote or bracket"),
        (PBN, "3NT X\n", "1C X\n", "call 3, 1C by North, is not higher than 1NT"),
        (PBN, "3NT X\n", "X X\n", "call 3, X by North, has no undoubled bid"),
        (PBN, "3NT X\n", "8NT X\n", "call 3, '8NT', is not a call"),
        (PBN, "Pass Pass Pass", "Pass", "unfinished after 5 calls"),
        (PBN, "Pass Pass Pass", "AP 4S", "after the end of the auction"),
        (PBN, "3NT X\n", "3NT X { oops\n", "the comment that opens in line 28 never closes"),
        (PBN, "3NT X\n", "^I 1C X\n", "call 3, '^I', marks an insufficient bid"),
        (LIN, "mb|3N", "mb3N", "call 3, 'MB3N|', is not a call"),
        (LINK, "&d=s", "", "a link gives it as d=N"),
        (LINK, "1NP3NDPPP", "-3NSX", "there is no auction"),
        (BEN, "S Both", "S", "'1N' is not a vulnerability"),
        (BEN, HANDS, "", "there is no deal"),
        (BEN, "S Both 1N P 3N X P P P", "", "nothing says whose hand is first"),
        (LIN, "mb|3N|", "mb|2N|ub|1|mb|3N|", "calls or cards are taken back"),
        (LIN, "md|1", "md|", "does not start with a dealer"),
        (LIN, "mb|3N", "mb|3Z", "call 3, '3Z', is not a call"),
        (LIN, "ST98", "ST9", "the deal gives East 14 cards"),
        (IDS, " 53 ", " 530 ", "'530' is not an action"),
        (IDS, "51 ", "#N/A ", "'#N/A' is not an action"),
        (IDS, " 53 ", " -1 ", "an action follows it"),
        (IDS, "51 ", "", "does not start with the 52 cards"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_board_is_listed_and_the_rest_load(read, good, old, new, cause):
    boards = read("\n".join([good, changed(good, old, new), good]))
    lines = good.count("\n") + 1
    first = 2 if good is PBN else 1
    assert boards.line.tolist() == [first, first + 2 * lines]
    (error,) = boards.errors
    assert error.line == first + lines + (old == HANDS) and cause in error.cause
    assert_array_equal(boards.trajectories[1], read(good).trajectories[0])


@pytest.mark.parametrize(
    ("text", "cause", "flag", "length"),
    [
        (
            changed(PBN, "H4 HK", "S2 HK"),
            "North plays S2 though able to follow",
            "illegal_play",
            60,
        ),
        (changed(PBN, "H4 HK", "HA HK"), "North plays HA without holding it", "illegal_play", 60),
        (changed(LIN, "pc|HK", "pc|H"), "'H' is not a card", "illegal_play", 61),
        (changed(PBN, "3NTX", "4S"), "says 4S but the auction 3NTX", "tags_disagree", 65),
        (
            changed(PBN, 'Declarer "S', 'Declarer "N'),
            "Declarer tag says North",
            "tags_disagree",
            65,
        ),
        (changed(PBN, 'Dealer "S', 'Dealer "N'), "Dealer tag says North", "tags_disagree", 65),
        (changed(PBN, '[Vulnerable "All"]', ""), "took All, as is usual for board 7", "vul_ew", 65),
        (" ".join(map(str, games.SUITS_DEAL + [52] * 4)), "one whole suit", "placeholder_deal", 56),
    ],
    ids=range(8),
)
def test_a_doubtful_board_is_kept_with_a_warning(read, text, cause, flag, length):
    boards = read(text)
    (warning,) = boards.warnings
    assert cause in warning.cause and not boards.errors
    assert getattr(boards, flag).tolist() == [True] and boards.trajectories.shape == (1, length)


VUGRAPH = "vg|Final,1,I,7,7,A,0,B,0|\nrs|3NSx=,|\nqx|o7|" + LIN


@pytest.mark.parametrize(
    ("text", "cause", "tricks", "disagree"),
    [
        (changed(PBN, '"9"', '"NS 9 EW 3"'), "does not share out the 13 tricks", -1, False),
        (changed(PBN, '"9"', '"14"'), "does not share out the 13 tricks", -1, False),
        (changed(PBN, '"9"', '"13"'), "13 tricks, but the play 0 of the first 1", 13, False),
        (changed(LIN, "mc|9", "mc|8|mc|9"), "mc is '8' and then '9'; kept the later", 9, False),
        (changed(LIN, "mc|9", "mc|x"), "the claim 'X' is not a number", -1, False),
        (changed(VUGRAPH, "3NSx=", "3NS="), "list 3NS= but the auction 3NTX by South", 9, True),
        (changed(VUGRAPH, "3NSx=", "3NNx=", "mc|9|", ""), "list 3NNX= but", -1, True),
        (changed(VUGRAPH, "3NSx=", "PASS"), "list PASS but", 9, True),
        (changed(VUGRAPH, "x=", "x+1"), "list 10 tricks but the claim 9", 9, False),
        (changed(VUGRAPH, "x=", "x+5"), "is not 0 to 13 tricks", 9, False),
        (changed(VUGRAPH, "3NSx=", "A+"), "is not one such as", 9, False),
    ],
    ids=range(11),
)
def test_a_doubtful_result_is_named(read, text, cause, tricks, disagree):
    boards = read(text)
    (warning,) = boards.warnings
    assert cause in warning.cause and boards.trajectories.tolist() == [TRAJECTORY]
    assert (boards.tricks[0], boards.tags_disagree[0]) == (tricks, disagree)


@pytest.mark.parametrize("rows", ["+ - HA H9", "+\t-  HA H9\n", "+- HA H9"])
def test_a_play_to_be_continued_keeps_its_cards_and_has_no_result(read, rows):
    boards = read(changed(PBN, "-  -  HA H9\n*", rows, '"9"', '"0"'))
    assert boards.trajectories.tolist() == [TRAJECTORY] and boards.tricks.tolist() == [-1]


def test_the_play_stops_before_a_lead_out_of_turn(read):
    boards = read(changed(PBN, "-  -  HA H9", "H3 ^L H5 HA H9"))
    assert boards.trajectories.tolist() == [TRAJECTORY[:63]] and boards.illegal_play.all()


def test_the_contract_pass_stands_for_four_passes_unless_the_file_spells_them_elsewhere(read):
    bare = changed(PBN[: PBN.index("[Auction")], "3NTX", "Pass")
    for text in (bare, changed(VUGRAPH, "3NSx=", "PASS").partition("mb|")[0]):
        boards = read(text)
        assert boards.passed_out.all() and (boards.dealer[0], boards.tricks[0]) == (2, -1)
    boards = read(bare + "\n" + bare + '[Auction "S"]\nPass Pass Pass Pass\n')
    assert len(boards) == 1 and "probably not played" in boards.errors[0].cause


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (SPELLINGS["title"], 1, "'Boards from Monday' is no part of a game"),
        (SPELLINGS["statistics"], 2, "'Mean points : 21.5' is no part"),
        (changed(PBN, "[Auction", "Dealt by hand\n[Auction"), 10, "'Dealt by hand'"),
        (changed(PBN, "Pass Pass Pass", "AP\nwell bid"), 2, "'well bid'"),
        (changed(PBN, "*", "S5 S2 S4 S8"), 2, "unknown after card 6; left out 4 more"),
        (LIN + "\nEnd of the session", 3, "'End of the session'"),
        (changed(PBN, "[Auction", '[Result "8"]\n[Auction'), 10, "a second RESULT tag"),
        (changed(PBN, "3NTX", "three"), 2, "the Contract tag 'three' is unreadable"),
        ("rs|4SN=,|\n" + LIN, 1, "the results (rs) fit the room and number (qx) of no board"),
        (PBN, 0, "boards do not keep EVENT"),
        (LIN, 0, "boards do not keep pg, pn, rh, st"),
    ],
    ids=range(11),
)
def test_what_is_not_used_is_listed(read, text, line, cause):
    boards = read(text)
    assert_is_the_board(boards)
    assert boards.unused[0].line == line and cause in boards.unused[0].cause


def test_each_file_in_a_zip_is_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "event.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in {"day/1.pbn": PBN, "day/2.lin": LIN, "notes.txt": "Results"}.items():
            archive.writestr(name, text)
    with pytest.warns(UserWarning, match=r"event\.zip.*notes\.txt: it holds no boards"):
        assert_is_the_board(bridge.read_boards(tmp_path / "event.zip"), count=2)


def test_compressed_files_in_a_zip_are_read_up_to_one_limit(tmp_path, monkeypatch):
    padded = (PBN + "\n" * 3000).encode()
    with zipfile.ZipFile(tmp_path / "events.zip", "w") as archive:
        archive.writestr("1.pbn.gz", gzip.compress(padded))
        archive.writestr("2.pbn.xz", lzma.compress(padded))
    assert_is_the_board(bridge.read_boards(tmp_path / "events.zip"), count=2)
    monkeypatch.setattr(streams, "MAX_BYTES", 2 * len(padded) - 1)
    with pytest.raises(InputError, match="larger than the limit"):
        bridge.read_boards(tmp_path / "events.zip")


@pytest.mark.parametrize(
    "first",
    [
        changed(LIN, "ah|Board 7|sv|b|", ""),
        "ah|Board 1|sv|o|" + LIN[: LIN.index("ah|")],
        LIN[: LIN.index("ah|")] + "ah|Board 1|sv|o|",
    ],
    ids=range(3),
)
def test_conditions_before_a_deal_are_never_given_to_the_board_above(tmp_path, first):
    second = changed(LIN, "ah|Board 7|sv|b|", "", "st||", "ah|Board 7|sv|b|")
    (tmp_path / "two.lin").write_text(first + second)
    with warnings.catch_warnings(action="ignore"):
        deals = bridge.read_deals(tmp_path / "two.lin")
    assert deals.vul_ns.tolist() == [False, True] and deals.number[1] == 7


def test_the_play_of_a_damaged_board_never_goes_to_the_next(read):
    damaged = changed(PBN, '[Auction "S"]', '[Auction S"]', "-  -  HA H9", "")
    boards = read((damaged + PBN).replace("\n", "\n\n"))
    assert boards.trajectories.tolist() == [TRAJECTORY] and len(boards.errors) == 1


def test_another_board_never_inherits_a_deal(read):
    boards = read(PBN + '\n[Board "8"]\n' + SECOND_TABLE)
    assert len(boards) == 1 and boards.errors[0].cause == "there is no deal"


def test_several_files_give_one_warning_that_names_the_first_problem(tmp_path):
    (tmp_path / "a.pbn").write_text(PBN)
    (tmp_path / "b.lin").write_text(LIN + LIN[:100])
    with pytest.warns(UserWarning, match=r"read 2 boards: left out 1 .*b\.lin, line 2: ") as caught:
        boards = bridge.read_boards(tmp_path / "a.pbn", tmp_path / "b.lin")
    assert len(caught) == 1 and repr(boards[1]) == "<1 boards, 1 errors, 0 warnings>"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no boards"),
        (b"date,price\n1,2\n", "holds no boards"),
        (gzip.compress(PBN.encode())[:-20], "boards: Compressed file ended"),
        (b"x" * 5001, "limit of 5,000 bytes"),
        (gzip.compress(b"x" * 5001), "limit of 5,000 bytes"),
        (b"qx|o1|" * 12, "line 1: there is no deal; gave up at line 1, after 11 bad boards"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused(read, monkeypatch, content, message):
    monkeypatch.setattr(streams, "MAX_BYTES", 5000)
    monkeypatch.setattr(reader, "MAX_ERRORS", 10)
    with pytest.raises(ValueError, match=message):
        read(content)


def test_an_encoding_can_be_given(tmp_path):
    (tmp_path / "board.pbn").write_bytes(changed(PBN, "H2 H4", "♥2 ♥4").encode("euc_kr"))
    assert_is_the_board(bridge.read_boards(tmp_path / "board.pbn", encoding="euc_kr"))
    with pytest.raises(InputError, match="encoding must be a name"):
        bridge.read_deals(tmp_path / "board.pbn", encoding="korean-ish")


def test_a_missing_file_is_named():
    with pytest.raises(ValueError, match=r"nowhere\.pbn: No such file"):
        bridge.read_boards("nowhere.pbn")
    with pytest.raises(InputError, match="is a folder; give the files"):
        bridge.read_boards(".")


@pytest.mark.parametrize("name", ["out.pbn", "out.pbn.gz"])
def test_written_pbn_reads_back(tmp_path, name):
    data = games.random_games()
    lengths = (data["trajectories"] >= 0).sum(1)
    claimed = np.where(lengths > 56, lengths - np.arange(games.ROWS) % 53, lengths)
    trajectories = games.cut(data["trajectories"], claimed)
    bridge.write_pbn(
        bridge.Boards.from_trajectories(trajectories, *games.conditions(data)), tmp_path / name
    )
    boards = bridge.read_boards(tmp_path / name)

    assert_array_equal(games.conditions(vars(boards)), games.conditions(data))
    width = boards.trajectories.shape[1]
    assert_array_equal(boards.trajectories[:, 52:], trajectories[:, 52:width])
    assert_array_equal(
        *(np.sort(x[:, :52].reshape(-1, 13, 4), 1) for x in (boards.trajectories, trajectories))
    )
    whole = (claimed == lengths) & (lengths > 56)
    assert_array_equal(boards.tricks, np.where(whole, data["states"].declarer_tricks, -1))


@pytest.mark.slow
def test_endplay_reads_what_is_written(read, tmp_path):
    pbn = pytest.importorskip("endplay.parsers.pbn", reason="needs endplay: pip install '.[dds]'")
    bridge.write_pbn(read(LIN), tmp_path / "out.pbn")
    (board,) = pbn.loads((tmp_path / "out.pbn").read_text())
    assert '[Deal "S:T98.J98.AQT5.AKQ 765.' in (tmp_path / "out.pbn").read_text()
    assert board.deal.to_pbn() == f"N:{HANDS}"
    assert (board.board_num, board.contract.level, board.contract.result) == (7, 3, 0)
    assert (len(board.auction), str(board.play[2])) == (7, "♥K")


PIECES = [
    *'[]{}"|;%#*+-:.,\n\r\0 \\=$^!',
    "\n\n",
    "##",
    "AP",
    "XX",
    "7NT",
    "md|",
    "qx|",
    "²",
    "ß",
    "-1",
]
EDITS = st.tuples(
    st.integers(0, 999), st.integers(0, 6), st.sampled_from(PIECES) | st.text(max_size=3)
)


@pytest.mark.parametrize(
    "text", [PBN, VUGRAPH, LINK, BEN, IDS], ids=["pbn", "lin", "link", "ben", "ids"]
)
def test_fuzzed_files_give_legal_boards_or_a_clean_error(read, text):
    loaded = []

    @settings(max_examples=80)
    @given(st.lists(EDITS, min_size=1, max_size=4))
    def fuzz(edits):
        damaged = text + "\n" + text
        for place, removed, inserted in edits:
            place %= len(damaged)
            damaged = damaged[:place] + inserted + damaged[place + removed :]
        try:
            boards = read(damaged)
        except InputError as error:
            assert "holds no boards" in str(error)
        else:
            assert all(problem.line > 0 and problem.cause for problem in boards.errors)
            loaded.extend(zip(boards.trajectories, boards.dealer, strict=True))

    fuzz()
    states = games.replay(*map(list, zip(*loaded, strict=True)))
    assert (states.first_illegal == -1).all() and (states.phase >= 2).all()


@given(st.sampled_from([b"", b"\x1f\x8b", b'[Deal "', b"md|"]), st.binary())
def test_any_bytes_give_a_clean_error(read, start, rest):
    with contextlib.suppress(InputError):
        assert not len(read(start + rest))


# Two boards with an empty Declarer tag count as unknown here. Four revokes that the file marks
# with ^R count as illegal play.
DIFFERENCES = {
    ("european.pbn.gz", "tags_disagree"): -2,
    ("european_1999_pbn10.pbn.gz", "illegal_play"): 4,
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:read .* boards")
def test_published_files_give_the_known_counts(published_data):
    folder = published_data / "bridge" / "games"
    for name, counts in json.loads((folder / "counts.json").read_text()).items():
        boards = bridge.read_boards(folder / name)
        later = boards.trajectories[:, 52:]
        found = {
            "records": len(boards) + len(boards.errors),
            "complete": len(boards),
            "passed_out": boards.passed_out.sum(),
            "calls": (later >= 52).sum(),
            "full_play": (((later >= 0) & (later < 52)).sum(1) == 52).sum(),
            "illegal_play": boards.illegal_play.sum(),
            "tags_disagree": boards.tags_disagree.sum(),
        }
        for key, count in counts.items():
            assert found[key] == count + DIFFERENCES.get((name, key), 0), (name, key)
        some = boards[:: len(boards) // games.ROWS + 1]
        assert (games.replay(some.trajectories, some.dealer).first_illegal == -1).all(), name
    assert len(bridge.read_boards(folder / "robot_auctions_action_ids.txt.gz")) == 5000
    assert len(bridge.read_boards(folder / "pbn20_syntax_examples.pbn")) == 3
