"""Calibrations on disk: the original's YAML folders, and a CSV with one row per region."""

import csv
import dataclasses
import os
import reprlib
import warnings
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import yaml

from jaxrl.core.errors import InputError
from jaxrl.envs.rice.built_in import BUILT_IN, STANDARD
from jaxrl.envs.rice.calibration import (
    MAX_REGIONS,
    PARAMETERS,
    Calibration,
    Parameter,
    check_horizon,
)
from jaxrl.readers.rice import csv_table
from jaxrl.readers.tables import numerals

MAX_FILE_BYTES = 2_000_000
_BY_KEY = {parameter.key: parameter for parameter in PARAMETERS.values()}
_NAME_COLUMNS = ("region", "name", "file")
_WORLD_MAP, _REGION_MAP = "_DICE_CONSTANT", "_RICE_CONSTANT"
# The original keeps the world's starting temperatures among the regional keys.
_REGION_KEYS = {"xT_AT_0", "xT_LO_0"} | {key for key, p in _BY_KEY.items() if p.regional}
_SUMS = ("total", "totals", "grand total", "sum")


@dataclasses.dataclass(frozen=True)
class _Region:
    """A region's checked values by key, the world's among them, and where they came from."""

    name: str
    place: str
    values: dict[str, Any]


def load_calibration(path: str | os.PathLike[str] | None = None) -> Calibration:
    """Read a folder of RICE-N's YAML files, a CSV, or a built-in calibration.

    The built-in ones are "3-regions", "7-regions", "20-regions" and, by default, "27-regions". A
    file or folder of such a name takes precedence.

    Raises `InputError`, naming the file and key, for a missing, non-numeric or impossible value.
    Keys that the model does not use are listed in one warning.
    """
    path = _locate(path)
    if path.suffix.lower() in (".yml", ".yaml") and path.is_file():
        raise InputError(f"{path} is one file of a calibration; give its folder")
    ignored: set[str] = set()
    regions = _read_folder(path, ignored) if path.is_dir() else _read_csv(path, ignored)
    for region in regions:
        _check_affordable(region)
    fields: dict[str, Any] = {"region_names": tuple(region.name for region in regions)}
    for name, parameter in PARAMETERS.items():
        values = [region.values[parameter.key] for region in regions]
        if not parameter.regional and any(value != values[0] for value in values):
            ignored.add(f"{parameter.key} of all regions but the first")
        value = values if parameter.regional else values[0]
        fields[name] = int(values[0]) if parameter.limits.whole else np.array(value, float)
    calibration = Calibration(**fields)
    try:
        check_horizon(calibration)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    if ignored:
        listed = ", ".join(sorted(ignored))
        warnings.warn(f"{path}: ignored what the model does not use: {listed}", stacklevel=2)
    return jax.tree.map(jnp.asarray, calibration)


def save_calibration(calibration: Calibration, path: str | os.PathLike[str]) -> None:
    """Write a CSV, with every parameter in it, that `load_calibration` reads back exactly."""
    columns = {"region": [_as_text(name) for name in calibration.region_names]}
    for name, parameter in PARAMETERS.items():
        shape = (calibration.num_regions, *parameter.shape)
        columns[parameter.key] = np.broadcast_to(getattr(calibration, name), shape).tolist()
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def _locate(given: str | os.PathLike[str] | None) -> Path:
    if given is None:
        return BUILT_IN[STANDARD]
    path = Path(given if isinstance(given, os.PathLike) else str(given)).expanduser()
    if path.exists():
        return path
    if str(path) not in BUILT_IN:
        raise InputError(
            f"{path}: No such file or directory, nor is it one of {', '.join(BUILT_IN)}"
        )
    return BUILT_IN[str(path)]


def _as_text(name: str) -> str:
    """A leading quote keeps a name from being taken for a formula, a comment or a sum."""
    return name if name[:1].isalnum() and name.casefold() not in _SUMS else f"'{name}"


def _read_folder(folder: Path, ignored: set[str]) -> list[_Region]:
    files = [path for path in folder.iterdir() if path.suffix.lower() in (".yml", ".yaml")]
    files = sorted((path for path in files if not path.name.startswith(".")), key=lambda p: p.name)
    defaults = [path for path in files if path.stem.lower() == "default"]
    if not defaults:
        raise InputError(f"{folder}: default.yml, with the world's constants, is missing")
    default = defaults[-1]
    region_files = [
        path for path in files if path != default and path.suffix.lower() == default.suffix.lower()
    ]
    ignored.update(f"the file {path.name}" for path in {*files} - {*region_files, default})
    _check_region_count(len(region_files), folder)
    sections = {_WORLD_MAP: _BY_KEY.keys() - _REGION_KEYS, _REGION_MAP: _REGION_KEYS}
    shared = _read_yaml(default, sections, ignored)
    if missing := sorted(sections[_WORLD_MAP] - shared.keys()):
        raise InputError(f"{default}: {_WORLD_MAP} lacks {', '.join(missing)}")
    regions = []
    for path in region_files:
        values = shared | _read_yaml(path, {_REGION_MAP: _REGION_KEYS}, ignored)
        if missing := sorted(_REGION_KEYS - values.keys()):
            raise InputError(f"{path}: missing here and in {default.name}: {', '.join(missing)}")
        regions.append(_Region(path.stem, str(path), values))
    return regions


def _read_yaml(path: Path, sections: dict[str, set[str]], ignored: set[str]) -> dict[str, Any]:
    document = _parse_yaml(_read_text(path), str(path))
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected the map {' and '.join(sections)}")
    maps = {str(name).upper(): content for name, content in document.items()}
    ignored.update(maps.keys() - sections.keys())
    values = {}
    for section, keys in sections.items():
        if not isinstance(maps.get(section), dict):
            raise InputError(f"{path}: the map {section} is missing or empty")
        spelling = {key.casefold(): key for key in keys}
        for written, value in maps[section].items():
            if key := spelling.get(str(written).casefold()):
                values[key] = _checked(value, _BY_KEY[key], str(path))
            else:
                ignored.add(str(written))
    return values


def _read_csv(path: Path, ignored: set[str]) -> list[_Region]:
    headings = [*_BY_KEY, *_NAME_COLUMNS, "index", "set"]
    rows = csv_table.read_rows(_read_text(path), headings, str(path))
    _check_region_count(len(rows), path)
    columns = rows[0].cells.keys()
    if missing := [key for key, p in _BY_KEY.items() if p.default is None and key not in columns]:
        raise InputError(f"{path}: missing column {', '.join(missing)}")
    if len(sets := dict.fromkeys(row.cells.get("set") for row in rows)) > 1:
        raise InputError(f"{path}: column set names {len(sets)} calibrations; keep the rows of one")
    ignored.update(columns - {*headings, ""})
    keys = [key for key in columns if key in _BY_KEY]
    mark = numerals.decimal_mark(
        (row.cells[key] for row in rows for key in keys), str(path), typed_in=True
    )
    shared = {key: parameter.default for key, parameter in _BY_KEY.items()}
    shared |= _world_columns(path, rows, [k for k in keys if not _BY_KEY[k].regional], mark)
    name_column = next((column for column in _NAME_COLUMNS if column in columns), None)
    regions: dict[str, _Region] = {}
    for position, row in enumerate(_in_index_order(path, rows, mark)):
        place = f"{path}, line {row.line}"
        written = row.cells[name_column] if name_column else ""
        name = written.removeprefix("'").removesuffix(".yml") or str(position)
        if name in regions or written.casefold() in _SUMS:
            cause = "appears twice" if name in regions else "looks like a sum, not a region"
            raise InputError(f"{place}: region {name!r} {cause}")
        if written.startswith("#"):
            raise InputError(f"{place}: is {written!r} a region? A comment needs a space after #")
        own = {
            key: _checked(row.cells[key], _BY_KEY[key], place, mark)
            for key in keys
            if _BY_KEY[key].regional
        }
        regions[name] = _Region(name, place, shared | own)
    return list(regions.values())


def _world_columns(
    path: Path, rows: list[csv_table.Row], keys: list[str], mark: str
) -> dict[str, Any]:
    """A world's constant may be written once or repeated down its column."""
    values: dict[str, Any] = {}
    for key in keys:
        spellings = {row.cells[key]: row.line for row in reversed(rows) if row.cells[key]}
        for cell, line in reversed((spellings or {"": rows[0].line}).items()):
            place, parameter = f"{path}, line {line}", _BY_KEY[key]
            if parameter.shape:
                value = _checked(_parse_yaml(cell, f"{place}, {key}"), parameter, place)
            else:
                value = _checked(cell, parameter, place, mark)
            if values.setdefault(key, value) != value:
                raise InputError(
                    f"{place}: {key} belongs to the whole world, but is {value} here "
                    f"and {values[key]} in another row"
                )
    return values


def _in_index_order(path: Path, rows: list[csv_table.Row], mark: str) -> list[csv_table.Row]:
    if "index" not in rows[0].cells:
        return rows
    by_index: dict[float, csv_table.Row] = {}
    for row in rows:
        index = numerals.parse_number(row.cells["index"], mark)
        if index is None or by_index.setdefault(index, row) is not row:
            raise InputError(
                f"{path}, line {row.line}: index must be a number that no other row has, "
                f"not {row.cells['index']!r}"
            )
    return [by_index[index] for index in sorted(by_index)]


def _checked(written: Any, parameter: Parameter, place: str, mark: str | None = None) -> Any:
    """`written` as a float, or nested lists of floats, within the parameter's limits."""

    def convert(value: Any, shape: tuple[int, ...]) -> Any:
        if shape and isinstance(value, list) and len(value) == shape[0]:
            return [convert(item, shape[1:]) for item in value]
        scalar = not shape and isinstance(value, str)
        number = numerals.parse_number(value, mark) if scalar else None
        if number is None:
            wanted = f"numbers of shape {list(parameter.shape)}" if parameter.shape else "a number"
            raise InputError(f"{place}: {key} must be {wanted}, not {reprlib.repr(written)}")
        return number

    key = parameter.key
    if written is None or written == "":
        raise InputError(f"{place}: {key} has no value")
    value = convert(written, parameter.shape)
    if not parameter.limits.allow(value):
        raise InputError(f"{place}: {key} must be {parameter.limits.wording}, not {written}")
    return value


def _check_affordable(region: _Region) -> None:
    values = region.values
    cost = values["xp_b"] * values["xsigma_0"] / (1000 * values["xtheta_2"])
    if cost >= 1:
        raise InputError(
            f"{region.place}: with these xsigma_0, xp_b and xtheta_2, full mitigation would cost "
            f"{cost:.3g} times the region's whole output"
        )


def _check_region_count(count: int, path: Path) -> None:
    if not 1 <= count <= MAX_REGIONS:
        raise InputError(f"{path}: {count} regions, where a calibration has 1 to {MAX_REGIONS}")


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES:,} bytes")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8 CSV or YAML") from None


def _parse_yaml(text: str, place: str) -> Any:
    try:
        return yaml.load(text, Loader=_TextLoader)
    except (yaml.YAMLError, RecursionError) as error:
        cause = " ".join(str(error).replace('"<unicode string>", ', "").split())
        raise InputError(f"{place}: not valid YAML: {cause}") from None


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text, where YAML would read 010 as 8, 1:30 as 90 and `yes` as 1."""

    yaml_implicit_resolvers = {"<": yaml.SafeLoader.yaml_implicit_resolvers["<"]}  # noqa: RUF012
