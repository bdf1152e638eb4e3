import subprocess
import sys

import chex
import numpy as np
import pytest
import yaml

from jaxrl.envs import rice
from jaxrl.envs.rice.calibration import PARAMETERS
from jaxrl.runs.given import Given
from jaxrl.workflows.rice import model
from tests.probes import DATA

CSV = (DATA / "rice" / "three_regions.csv").read_text()
HEADER, *ROWS = CSV.splitlines()


@pytest.fixture
def clean():
    return rice.load_calibration(DATA / "rice" / "three_regions.csv")


@pytest.fixture
def load_csv(tmp_path):
    def load(text):
        (tmp_path / "regions.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return rice.load_calibration(tmp_path / "regions.csv")

    return load


@pytest.fixture
def folder(tmp_path):
    """The three regions in the original's layout."""
    maps = {"_DICE_CONSTANT": {}, "_RICE_CONSTANT": {"xK_0": 223}}
    for parameter in PARAMETERS.values():
        if parameter.default is not None:
            regional = parameter.regional or parameter.key in ("xT_AT_0", "xT_LO_0")
            maps["_RICE_CONSTANT" if regional else "_DICE_CONSTANT"][parameter.key] = (
                parameter.default
            )
    (tmp_path / "default.yml").write_text(yaml.safe_dump(maps, default_flow_style=None))
    for row in ROWS:
        name, *values = row.split(",")
        lines = [f"  {k}: {v}\n" for k, v in zip(HEADER.split(",")[1:], values, strict=True)]
        (tmp_path / f"{name}.yml").write_text("_RICE_CONSTANT:\n" + "".join(lines))
    return tmp_path


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def with_column(heading, *cells):
    return "\n".join(f"{a},{b}" for a, b in zip([HEADER, *ROWS], [heading, *cells], strict=True))


def test_the_built_in_calibration_is_the_published_one(published_data):
    built_in = rice.load_calibration()
    with pytest.warns(UserWarning, match="xT_2x, xe_0, xeta, xmu_0, xq_0, xscale_1, xscale_2$"):
        chex.assert_trees_all_equal(
            built_in, rice.load_calibration(published_data / "rice/region_yamls")
        )
    for table in published_data.glob("rice/calibration.csv"):
        chex.assert_trees_all_equal(built_in, rice.load_calibration(table))


def test_a_folder_and_a_csv_agree(folder, clean):
    chex.assert_trees_all_equal(rice.load_calibration(folder), clean)
    assert clean.region_names == ("1", "2", "3")
    assert float(clean.initial_labor[1]) == pytest.approx(913.765681)


def test_regions_go_in_text_order_and_the_last_duplicate_key_wins(folder):
    (folder / "3.yml").rename(folder / "10.yml")
    (folder / "notes.txt").write_text("not a region")
    (folder / "._1.yml").write_bytes(b"\xff\x00")
    edit(folder / "2.yml", "  xl_g", "  XK_0: 1e1\n  xl_g")
    with pytest.warns(UserWarning, match="10.yml before 2.yml.*region_order='numeric'"):
        calibration = rice.load_calibration(folder)
    assert calibration.region_names == ("1", "10", "2")
    assert calibration.initial_capital[2] == 10
    assert rice.load_calibration(folder, region_order="numeric").region_names == ("1", "2", "10")


def test_commands_take_the_readers_options(folder):
    (folder / "3.yml").rename(folder / "10.yml")
    env = model.make_env(
        model.ModelConfig(calibration=folder, region_order="numeric"), None, Given()
    )
    assert env.calibration.region_names == ("1", "2", "10")


def test_a_folder_may_share_its_parents_defaults(folder):
    (folder / "two").mkdir()
    for name in ("1.yml", "2.yml"):
        (folder / name).rename(folder / "two" / name)
    with pytest.warns(UserWarning, match=r"took the defaults from .*default\.yml"):
        assert rice.load_calibration(folder / "two").region_names == ("1", "2")


def test_yaml_merge_keys_apply(folder):
    edit(folder / "2.yml", "  xl_g", "  <<: {xgamma: 0.5}\n  xl_g")
    assert rice.load_calibration(folder).capital_elasticity[1] == 0.5


def test_all_that_goes_unused_is_listed_in_one_warning(folder):
    edit(folder / "1.yml", "  xl_g", "  ximport: {'2': 0.5}\n  xK0: 3\n  xl_g")
    edit(folder / "2.yml", "  xl_g", "  xT_AT_0: 2\n  xl_g")
    (folder / "4.yaml").write_text("")
    with pytest.warns(UserWarning) as caught:
        assert rice.load_calibration(folder).initial_air_temperature == np.float32(0.85)
    (warning,) = caught
    assert str(warning.message).endswith(
        "the file 4.yaml, xK0, xT_AT_0 of all regions but the first, ximport"
    )


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("2.yml", "xL_0", "#", "2.yml: missing here and in default.yml: xL_0"),
        ("2.yml", "913.765681", "", "2.yml: xL_0 has no value"),
        ("2.yml", "913.765681", "many", "2.yml: xL_0 must be a number, not 'many'"),
        ("2.yml", "913.765681", "yes", "2.yml: xL_0 must be a number"),
        ("2.yml", "913.765681", ".nan", "2.yml: xL_0 must be a number"),
        ("2.yml", "913.765681", "913,765", "2.yml: xL_0 must be a number"),
        ("2.yml", "913.765681", "1e999", "2.yml: xL_0 must be above 0"),
        ("2.yml", "913.765681", "-5", "2.yml: xL_0 must be above 0, not -5"),
        ("2.yml", "913.765681", "!!python/object/apply:os.getpid []", "2.yml: not valid YAML"),
        ("2.yml", "913.765681", "[1", "2.yml: not valid YAML"),
        ("2.yml", "0.2660609092395913", "9", "2.yml: with these xsigma_0.* 1.9 times"),
        ("2.yml", "_RICE_CONSTANT", "rice", "2.yml: the map _RICE_CONSTANT is missing"),
        ("default.yml", "xN: 20", "", "default.yml: _DICE_CONSTANT lacks xN"),
        ("default.yml", "xN: 20", "xN: 2.5", "default.yml: xN must be a whole number"),
        ("default.yml", "[0.1005, 0]", "[0.1005]", r"xB_T must be numbers of shape \[2\]"),
    ],
)
def test_a_bad_yaml_value_is_named_with_its_file(folder, file, old, new, message):
    edit(folder / file, old, new)
    with pytest.raises(ValueError, match=message):
        rice.load_calibration(folder)


def test_wrong_paths_get_advice(folder):
    with pytest.raises(ValueError, match="give its folder"):
        rice.load_calibration(folder / "1.yml")
    with pytest.raises(ValueError, match=r"nothing\.csv: No such file"):
        rice.load_calibration(folder / "nothing.csv")
    (folder / "default.yml").unlink()
    with pytest.raises(ValueError, match=r"default\.yml.* is missing"):
        rice.load_calibration(folder)


SEMICOLONS = CSV.replace(",", ";")
SPELLINGS = {
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "grouped, decimal commas": SEMICOLONS.replace(".", ",").replace("5743", "5.743"),
    "grouped": CSV.replace("5743.89274", '"5,743.89274"'),
    "tabs": CSV.replace(",", "\t"),
    "spaces": CSV.replace(",", " , "),
    "UTF-16": CSV.encode("utf-16"),
    "a spare separator": CSV.replace(ROWS[1], ROWS[1] + ",,"),
    "upper case": CSV.upper(),
    "byte-order mark and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "title and empty rows": "Regions, 2015\n\n" + CSV.replace("\n", "\n,,,\n"),
    "trailing separators": CSV.replace("\n", ",\n"),
    "repeated header": "\n".join([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "comments": "\n".join([HEADER, ROWS[0], "# " + ROWS[0], "# rich, mostly", *ROWS[1:]]),
    "typographic minus": CSV.replace("-", "\N{MINUS SIGN}"),
    "sorted away from the index": "\n".join(
        ["index," + HEADER, *(f"{i},{ROWS[i]}" for i in (2, 0, 1))]
    ),
}


@pytest.mark.filterwarnings("ignore:.*(took|left out)")
@pytest.mark.parametrize("name", SPELLINGS)
def test_a_csv_as_people_save_it(load_csv, clean, name):
    chex.assert_trees_all_equal(load_csv(SPELLINGS[name]), clean)


PAIR = (
    f"{HEADER}\nnorth,9,0.06,0.2,45,1000,1100,0.04,0.25\nsouth,3,0.07,0.1,40,5700,8600,0.03,0.6\n"
)


@pytest.mark.parametrize("label", ["", "Total:", "World total", "GRAND TOTAL"])
def test_a_row_of_totals_is_no_region(load_csv, label):
    with pytest.warns(UserWarning, match="left out 1 row of totals or notes, such as line 4"):
        calibration = load_csv(f"{PAIR}{label},12,0.13,0.3,85,6700,9700,0.07,0.85")
    assert calibration.region_names == ("north", "south")


@pytest.mark.parametrize(
    "row", ["World,4,0.06,0.1,85,6700,9700,0.03,0.5", "GLOBAL,,,,85.2,6690,,,", "All,,,,,6700,,,"]
)
@pytest.mark.parametrize("line", [2, 4])
def test_a_row_for_the_world_is_no_region(load_csv, row, line):
    lines = PAIR.splitlines()
    lines.insert(line - 1, row)
    with pytest.warns(UserWarning, match=rf"left out .*line {line}"):
        assert load_csv("\n".join(lines)).region_names == ("north", "south")


@pytest.mark.parametrize("heading", ["region", "country"])
@pytest.mark.parametrize("name", ["", "World (2015)"])
def test_a_sum_is_left_out_with_no_name_or_under_any_heading(load_csv, heading, name):
    text = PAIR.replace("region", heading) + f"{name},4,0.06,0.1,85,6700,9700,0.03,0.5"
    with pytest.warns(UserWarning, match="line 4.*, the sum of the regions"):
        assert load_csv(text).num_regions == 2


def test_the_worlds_row_may_hold_its_constants(load_csv):
    text = PAIR.replace("\n", ",\n").replace(",\n", ",xN\n", 1) + "World,,,,85,6700,,,,30"
    with pytest.warns(UserWarning, match="left out 'World'"):
        assert load_csv(text).num_periods == 30


@pytest.mark.parametrize(
    ("row", "note"),
    [
        ("large,4,0.06,0.1,85,6700", r"kept region 'large' \(.*line 4\), though its capital"),
        (",4,0.06,0.1,42.5,3350", "took the unnamed line 4 for a region"),
        ("'World,4,0.06,0.1,85,6700", "kept region 'World'"),
        ("World,4,0.06,0.1,20,3000", r"took 'World' \(line 4\) for a region"),
    ],
)
def test_a_region_that_may_be_a_total_is_named(load_csv, row, note):
    with pytest.warns(UserWarning, match=note):
        assert load_csv(f"{PAIR}{row},9700,0.03,0.5").num_regions == 3


def test_rs_row_names_name_the_regions(load_csv):
    header, *rows = (line.split(",") for line in PAIR.splitlines())
    lines = [[f'"{key}"' for key in header[1:]], *([f'"{row[0]}"', *row[1:]] for row in rows)]
    with pytest.warns(UserWarning, match="leaves out the rows' names"):
        calibration = load_csv("\n".join(map(" ".join, lines)))
    chex.assert_trees_all_equal(calibration, load_csv(PAIR))
    assert load_csv(PAIR.removeprefix("region")).region_names == ("north", "south")


def test_a_runaway_population_is_named(load_csv):
    with pytest.warns(UserWarning, match=r"'boom' \(.*line 4\), .* 3,000 to 223,\d+ million"):
        load_csv(f"{PAIR}boom,4,0.1,0.1,25,3000,2950,-0.32,0.5")


def test_the_first_change_in_mitigation_is_from_the_starting_rate(load_csv):
    calibration = load_csv(f"{HEADER},xmitigation_0\na,5,0.1,0.1,20,800,900,0.1,0.5,0.4")
    env = rice.Rice(calibration, continuous=True, abatement=rice.PathDependentAbatement())
    states = rice.replay(env, env.action(savings=0.2, mitigation=0.4))
    assert states.abatement_cost[states.period == 1].item() == pytest.approx(0.004883, abs=1e-6)


@pytest.mark.slow
def test_a_built_in_world_needs_no_pandas():
    code = (
        "import sys, jaxrl; from jaxrl.envs import rice;"
        "jaxrl.make('rice', calibration=rice.load_calibration('3-regions'));"
        "sys.exit('pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_csv_can_set_the_worlds_constants(load_csv):
    assert load_csv(with_column("xN", 40, "", 40)).num_periods == 40
    calibration = load_csv(with_column("xB_T", '"[0.5, 0.25]"', "", ""))
    assert calibration.warming_per_forcing.tolist() == [0.5, 0.25]


def test_unknown_columns_are_listed(load_csv):
    with pytest.warns(UserWarning, match="does not use: xtax$"):
        load_csv(with_column("xtax", 0, 0, 0))


BAD_CSVS = {
    "missing column xK_0": CSV.replace("xK_0", "capital"),
    "line 3: xL_0 has no value": CSV.replace("913.765681", ""),
    "line 3: xL_0 must be a number, not 'n/a'": CSV.replace("913.765681", "n/a"),
    "line 3: xL_0 '913,765681' is not a number with the decimal mark": SEMICOLONS.replace(
        "913.", "913,"
    ),
    "line 3: xL_0 must be above 0": CSV.replace("913.765681", "0"),
    "line 3: 10 cells where the table has 9": CSV.replace("913.", "913,"),
    "line 3: 8 cells": CSV.replace("913.765681,", ""),
    "line 4: xN belongs to the whole world": with_column("xN", 20, 20, 30),
    "column xK_0 appears twice": with_column("xk_0", 1, 1, 1),
    "line 5: region '1' appears twice": CSV + ROWS[0],
    "line 5: is '#1' a region": CSV + "#" + ROWS[0],
    "column set names 2 calibrations": with_column("set", 1, 1, 2),
    "line 3: index '0' must be a number that no other": with_column("index", 0, 0, 1),
    "'1,234' may be 1234.0 or 1.234": HEADER.replace(",", ";") + "\nA;1;0;0;1;1,234;1;0;1",
    "'16.184' may be 16.184 or 16184.0": SEMICOLONS.replace(".", ",").replace(
        "16,184649819271257", "16.184"
    ),
    "with its xl_g, region '2' grows or shrinks without bound": with_column("xN", 200, "", ""),
    "has no rows": HEADER,
    "1001 regions": "\n".join([HEADER, *[ROWS[0]] * 1001]),
    "no line looks like the header": "\n".join(ROWS),
    "larger than the limit": "x" * 2_000_001,
}


@pytest.mark.parametrize("message", BAD_CSVS)
def test_a_bad_csv_is_refused_with_the_place_and_cause(load_csv, message):
    with pytest.raises(ValueError, match=f"regions.csv.*{message}"):
        load_csv(BAD_CSVS[message])


def test_saving_round_trips_and_keeps_names_as_text(tmp_path, dtype):
    names = ("=1+1", '#1, "Côte"', "Total")
    calibration = rice.load_calibration(DATA / "rice" / "three_regions.csv")
    calibration = calibration.replace(region_names=names, num_periods=7)
    rice.save_calibration(calibration, tmp_path / "saved.csv")
    assert "\n'=1+1," in (tmp_path / "saved.csv").read_text(encoding="utf-8")
    chex.assert_trees_all_equal(rice.load_calibration(tmp_path / "saved.csv"), calibration)
