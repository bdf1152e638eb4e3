"""Loading a calibration, and checking that it describes a possible world."""

import os
from pathlib import Path
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl.core.checks import check_choice
from jaxrl.core.errors import InputError
from jaxrl.envs.rice.built_in import BUILT_IN, STANDARD, built_in_calibration
from jaxrl.envs.rice.calibration import Calibration, calibration_of, check_horizon, labor_path
from jaxrl.readers.rice import folder
from jaxrl.readers.rice.values import BY_KEY, Region
from jaxrl.readers.tables.dialect import Dialect
from jaxrl.readers.tables.report import Report

_RUNAWAY = 5  # a population is noted if it ends this many times beyond its start and its target


def load_calibration(
    path: str | os.PathLike[str] | None = None,
    *,
    region_order: Literal["text", "numeric"] | None = None,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
    header_line: int | None = None,
    sheet: str | None = None,
) -> Calibration:
    """Read a folder of RICE-N's YAML files, a table of regions, or a built-in calibration.

    Raises `InputError`, naming the file and key, for a missing, non-numeric or impossible value.
    One warning tells what was guessed, what looks wrong, and what the model does not use.

    Args:
        path: The folder or file, or "3-regions", "7-regions", "20-regions" or, by default,
            "27-regions". A file or folder of such a name takes precedence.
        region_order: That of a folder's files. In "text" order, the default and the original's,
            10.yml comes before 2.yml.
        encoding: That of the text. By default it is detected.
        decimal: A table's decimal mark, needed only where its numbers leave that open.
        header_line: The line of a table's headings, from 1. By default it is found.
        sheet: That of a workbook. By default, the first.
    """
    check_choice("region_order", region_order, (None, "text", "numeric"))
    dialect = Dialect(encoding=encoding, decimal=decimal, header_line=header_line, sheet=sheet)
    if path is None:
        return built_in_calibration(STANDARD)
    path = Path(path if isinstance(path, os.PathLike) else str(path)).expanduser()
    report, ignored = Report(), set[str]()
    if path.is_dir():
        regions = folder.read_folder(path, region_order, encoding, report, ignored)
    elif not path.exists():
        if str(path) in BUILT_IN:
            return built_in_calibration(str(path))
        names = ", ".join(BUILT_IN)
        raise InputError(f"{path}: No such file or directory, nor is it one of {names}")
    elif path.suffix.lower() in folder.SUFFIXES:
        raise InputError(f"{path} is one file of a calibration; give its folder")
    else:
        from jaxrl.readers.rice.table import read_regions  # only a table needs pandas

        regions = read_regions(path, dialect, report, ignored)
    for region in regions:
        _check_affordable(region)
    calibration = calibration_of({region.name: region.values for region in regions})
    try:
        check_horizon(calibration)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    _note_sum(regions, report)
    _note_runaways(regions, calibration, report)
    for key, parameter in BY_KEY.items():
        if not parameter.regional and any(r.values[key] != regions[0].values[key] for r in regions):
            ignored.add(f"{key} of all regions but the first")
    if ignored:
        report.add(f"ignored what the model does not use: {', '.join(sorted(ignored))}")
    report.tell(path)
    return jax.tree.map(jnp.asarray, calibration)


def _check_affordable(region: Region) -> None:
    values = region.values
    cost = values["xp_b"] * values["xsigma_0"] / (1000 * values["xtheta_2"])
    if cost >= 1:
        raise InputError(
            f"{region.place}: with these xsigma_0, xp_b and xtheta_2, full mitigation would cost "
            f"{cost:.3g} times the region's whole output"
        )


def _note_sum(regions: list[Region], report: Report) -> None:
    """Note a region whose capital and labour are the sums of the others', as a total's are."""
    stocks = np.array([[region.values[key] for key in ("xK_0", "xL_0")] for region in regions])
    is_sum = np.isclose(stocks, stocks.sum(0) - stocks, rtol=0.002).all(1)
    if len(regions) > 2 and is_sum.any():
        region = regions[is_sum.argmax()]
        report.add(
            f"kept region {region.name!r} ({region.place}), though its capital and labour are the "
            "sums of the others'; if it is a total, remove it"
        )


def _note_runaways(regions: list[Region], calibration: Calibration, report: Report) -> None:
    last = labor_path(calibration)[-1]
    stated = np.stack([calibration.initial_labor, calibration.long_run_labor])
    is_far = (last > _RUNAWAY * stated.max(0)) | (last < stated.min(0) / _RUNAWAY)
    first = is_far.argmax()
    region, start, end = regions[first], stated[0, first], last[first]
    report.count(
        is_far.sum(),
        "the population of {} region(s) runs away from xL_a, which it nears only with an xl_g "
        "from 0 to 1",
        f"{region.name!r} ({region.place}), which goes from {start:,.0f} to {end:,.0f} million",
    )
