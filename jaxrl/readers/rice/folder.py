"""The original's folders: a YAML file for each region, and one of defaults."""

import re
from pathlib import Path
from typing import Any

from jaxrl.core.errors import InputError
from jaxrl.readers.rice.values import (
    BY_KEY,
    MAX_FILE_BYTES,
    Region,
    check_region_count,
    checked,
)
from jaxrl.readers.tables.documents import parse_yaml
from jaxrl.readers.tables.report import Report
from jaxrl.readers.tables.streams import read_text

SUFFIXES = (".yml", ".yaml")
_WORLD_MAP, _REGION_MAP = "_DICE_CONSTANT", "_RICE_CONSTANT"
# The original keeps the world's starting temperatures among the regional keys.
_REGION_KEYS = {"xT_AT_0", "xT_LO_0"} | {key for key, p in BY_KEY.items() if p.regional}
_LATER_KEYS = ("xmitigation_0",)  # absent from the original's first files


def read_folder(
    folder: Path, order: str | None, encoding: str | None, report: Report, ignored: set[str]
) -> list[Region]:
    """Adds the keys and files that it does not use to `ignored`."""

    def read(path: Path, sections: dict[str, set[str]]) -> dict[str, Any]:
        text = read_text(path, report, encoding, MAX_FILE_BYTES)
        return _values(parse_yaml(text, str(path)), sections, str(path), ignored)

    files, default = _yaml_files(folder), _default_file(folder, report)
    others = [path for path in files if path.stem.lower() != "default"]
    region_files = [path for path in others if path.suffix.lower() == default.suffix.lower()]
    ignored.update(f"the file {path.name}" for path in {*files} - {*region_files, default})
    check_region_count(len(region_files), folder)
    sections = {_WORLD_MAP: BY_KEY.keys() - _REGION_KEYS, _REGION_MAP: _REGION_KEYS}
    shared = {key: BY_KEY[key].default for key in _LATER_KEYS} | read(default, sections)
    if missing := sorted(sections[_WORLD_MAP] - shared.keys()):
        raise InputError(f"{default}: {_WORLD_MAP} lacks {', '.join(missing)}")
    regions = []
    for path in _in_order(region_files, order, report):
        values = shared | read(path, {_REGION_MAP: _REGION_KEYS})
        if missing := sorted(_REGION_KEYS - values.keys()):
            raise InputError(f"{path}: missing here and in {default.name}: {', '.join(missing)}")
        regions.append(Region(path.stem, str(path), values))
    return regions


def _yaml_files(folder: Path) -> list[Path]:
    files = (path for path in folder.glob("[!.]*") if path.suffix.lower() in SUFFIXES)
    return sorted(files, key=lambda path: path.name)


def _default_file(folder: Path, report: Report) -> Path:
    """Folders for several numbers of regions may share their parent's defaults."""
    for place in (folder, folder.resolve().parent):
        if found := [path for path in _yaml_files(place) if path.stem.lower() == "default"]:
            if place is not folder:
                report.add(f"took the defaults from {found[-1]}, since the folder has none")
            return found[-1]
    raise InputError(
        f"{folder}: default.yml, with the world's constants, is missing here and in the parent"
    )


def _in_order(files: list[Path], order: str | None, report: Report) -> list[Path]:
    by_number = sorted(files, key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(20), p.name))
    if order is None and by_number != files:
        first, second = next(
            pair for pair in zip(files, by_number, strict=True) if len({*pair}) > 1
        )
        text = f"put {first.name} before {second.name}, in text order as the original does"
        report.guess(text, "region_order", "numeric")
    return by_number if order == "numeric" else files


def _values(
    document: Any, sections: dict[str, set[str]], place: str, ignored: set[str]
) -> dict[str, Any]:
    if not isinstance(document, dict):
        raise InputError(f"{place}: expected the map {' and '.join(sections)}")
    maps = {str(name).upper(): content for name, content in document.items()}
    ignored.update(maps.keys() - sections.keys())
    values = {}
    for section, keys in sections.items():
        if not isinstance(maps.get(section), dict):
            raise InputError(f"{place}: the map {section} is missing or empty")
        spelling = {key.casefold(): key for key in keys}
        for written, value in maps[section].items():
            if key := spelling.get(str(written).casefold()):
                values[key] = checked(value, BY_KEY[key], place)
            else:
                ignored.add(str(written))
    return values
