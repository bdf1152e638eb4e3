"""A calibration's values as they are written, checked against their limits."""

import dataclasses
import reprlib
from pathlib import Path
from typing import Any

from jaxrl.core.errors import InputError
from jaxrl.envs.rice.calibration import MAX_REGIONS, PARAMETERS, Parameter
from jaxrl.readers.tables import numerals

MAX_FILE_BYTES = 2_000_000
BY_KEY = {parameter.key: parameter for parameter in PARAMETERS.values()}


@dataclasses.dataclass(frozen=True)
class Region:
    """A region's checked values by key, the world's among them, and where they came from."""

    name: str
    place: str
    values: dict[str, Any]


def checked(written: Any, parameter: Parameter, place: str) -> Any:
    """A float or its text, or nested lists of them, as floats within the parameter's limits."""

    def convert(value: Any, shape: tuple[int, ...]) -> Any:
        if shape and isinstance(value, list) and len(value) == shape[0]:
            return [convert(item, shape[1:]) for item in value]
        number = numerals.parse_number(value, None) if isinstance(value, str) else value
        if shape or not isinstance(number, float):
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


def check_region_count(count: int, path: Path) -> None:
    if not 1 <= count <= MAX_REGIONS:
        raise InputError(f"{path}: {count} regions, where a calibration has 1 to {MAX_REGIONS}")
