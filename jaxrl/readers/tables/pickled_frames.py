"""DataFrames rebuilt from a pickle's records, through an allow-list of pandas and NumPy types."""

import datetime
import itertools
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from jaxrl.core.errors import InputError
from jaxrl.readers.tables.pickles import Record

_LIBRARIES = ("numpy", "pandas", "datetime", "builtins", "__builtin__", "_codecs")


class _NotAllowedError(Exception):
    pass


def rebuild_frame(record: Any, source: str) -> pd.DataFrame:
    """The DataFrame that `record` stands for. Raises `InputError` for anything else."""
    try:
        frame = _rebuild(record)
    except _NotAllowedError as error:
        raise InputError(
            f"{source} names {error}, which is not on the allow-list, and nothing was run; "
            "save the table as Parquet or CSV"
        ) from None
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(f"{source} does not hold a readable DataFrame: {error}") from None
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{source} holds a {type(frame).__name__}, not a DataFrame")
    return frame


def _rebuild(value: Any) -> Any:
    if not isinstance(value, Record):
        return value
    library, _, kind = re.sub(r"\..*\.", ".", str(value.name)).partition(".")
    if library not in _LIBRARIES or kind not in _ALLOWED:
        raise _NotAllowedError(value.name)
    return _ALLOWED[kind](value)


def _dtype(record: Record) -> np.dtype:
    code = record.state[1] + record.arguments[0]
    if "M" in code:
        code += f"[{_rebuild(record.state[-1][1][0]).decode()}]"
    if not re.fullmatch(r"[<>|=]([biufO]\d*|M8\[\w+\])", code):
        raise TypeError(f"it has a column of type {code}")
    return np.dtype(code)


def _array(data: Any, dtype: Any, shape: Any, order: str) -> np.ndarray:
    if isinstance(data, list):
        flat = np.fromiter(map(_rebuild, data), object, len(data))
        return flat.reshape(shape)
    return np.frombuffer(_rebuild(data), _rebuild(dtype)).reshape(
        shape, order="F" if order == "F" else "C"
    )


def _reconstructed(record: Record) -> np.ndarray:
    _, shape, dtype, is_fortran, data = record.state
    return _array(data, dtype, shape, "F" if is_fortran else "C")


def _extension_array(record: Record) -> Any:
    """Times, text or categories."""
    dtype, values = record.state[0], _rebuild(record.state[1])
    if dtype.name.endswith("DatetimeTZDtype"):
        zone = dtype.state.get("_tz", dtype.state.get("tz"))
        return pd.DatetimeIndex(values.ravel(), tz="UTC").tz_convert(_zone(zone))
    if dtype.name.endswith("CategoricalDtype"):
        return np.array([*_rebuild(dtype.state["categories"]), None], object)[values]
    return values


def _timestamp(record: Record) -> Any:
    # Since pandas 2 the last argument is the unit, as one of NumPy's codes.
    unit = {7: "s", 8: "ms", 9: "us"}.get(record.arguments[-1], "ns")
    return np.array(record.arguments[0], f"M8[{unit}]")[()]


def _zone(record: Record) -> Any:
    """pytz and zoneinfo save a name, and datetime an offset."""
    first = record.arguments[0] if record.arguments else "UTC"
    return (
        first if isinstance(first, str) else datetime.timezone(datetime.timedelta(*first.arguments))
    )


def _arrow_text(record: Record) -> np.ndarray:
    _, length, missing, first, buffers, *_ = record.state["_pa_array"].arguments[0]
    if missing:
        raise InputError("a column of text has missing values")
    offsets, text = (bytes(_rebuild(buffer.arguments[0])) for buffer in buffers[1:])
    bounds = np.frombuffer(offsets, "<i8")[first : first + length + 1].tolist()
    return np.array([text[a:b].decode() for a, b in itertools.pairwise(bounds)], object)


def _index(record: Record) -> Any:
    kind, fields = record.arguments
    if kind.name.endswith("RangeIndex"):
        return pd.RangeIndex(fields["start"], fields["stop"], fields["step"])
    if kind.name.endswith("MultiIndex"):
        levels, codes = (list(map(_rebuild, fields[name])) for name in ("levels", "codes"))
        return pd.MultiIndex(levels, codes, names=list(fields["names"]))
    return pd.Index(_rebuild(fields["data"]), name=fields.get("name"))


def _frame(record: Record) -> pd.DataFrame:
    manager = record.state.get("_mgr") or record.state["_data"]
    if manager.state is None:
        blocks, axes = manager.arguments
        blocks = [block.arguments[:2] for block in blocks]
    else:  # as pandas wrote them before 1.3
        saved = manager.state[3]["0.14.1"]
        blocks, axes = (
            [(each["values"], each["mgr_locs"]) for each in saved["blocks"]],
            saved["axes"],
        )
    names, index = map(_rebuild, axes)
    columns: dict[int, Any] = {}
    for values, placement in (map(_rebuild, block) for block in blocks):
        rows = values if values.ndim == 2 else [values]
        positions = range(len(names))[placement] if isinstance(placement, slice) else placement
        columns |= dict(zip(positions, rows, strict=True))
    frame = pd.DataFrame({position: columns[position] for position in range(len(columns))})
    return frame.set_axis(names, axis=1).set_axis(index)


_ALLOWED: dict[str, Callable[[Record], Any]] = {
    "DataFrame": _frame,
    "_new_Index": _index,
    "_new_DatetimeIndex": _index,
    "__pyx_unpickle_NDArrayBacked": _extension_array,
    "ArrowStringArray": _arrow_text,
    "dtype": _dtype,
    "_reconstruct": _reconstructed,
    "_frombuffer": lambda record: _array(*record.arguments[:4]),
    "scalar": lambda record: _array(record.arguments[1], record.arguments[0], (), "C")[()],
    "bytearray": lambda record: memoryview(_rebuild(record.arguments[0])),
    "slice": lambda record: slice(*record.arguments),
    "encode": lambda record: record.arguments[0].encode("latin-1"),
    "date": lambda record: datetime.date(_rebuild(record.arguments[0])),  # type: ignore[call-arg]
    "_unpickle_timestamp": _timestamp,
}
