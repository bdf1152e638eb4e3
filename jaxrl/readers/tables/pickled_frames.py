"""DataFrames rebuilt from a pickle's records, through an allow-list of pandas and NumPy types."""

import datetime
import itertools
import re
import zoneinfo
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
        OSError,
        RuntimeError,
        StopIteration,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(f"{source} does not hold a readable DataFrame: {error}") from None
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{source} holds a {type(frame).__name__}, not a DataFrame")
    return frame


def _rebuild(value: Any) -> Any:
    if isinstance(value, type) and issubclass(value, Record) and value.name.endswith(".NA"):
        return None
    if not isinstance(value, Record):
        return value
    library, _, kind = re.sub(r"\..*\.", ".", str(value.name)).partition(".")
    if library not in _LIBRARIES or kind not in _ALLOWED:
        raise _NotAllowedError(value.name)
    return _ALLOWED[kind](value)


def _dtype(record: Record) -> np.dtype:
    code = record.state[1] + record.arguments[0]
    if "m" in code.lower():
        code += f"[{_rebuild(record.state[-1][1][0]).decode()}]"
    if not re.fullmatch(r"[<>|=]([biufO]\d*|[Mm]8\[\w+\])", code):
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
    if isinstance(state := record.state, dict):  # as pandas wrote them before 1.3
        name = next(name for name in ("_data", "_codes", "_ndarray") if name in state)
        state = state["_dtype"], state[name]
    dtype, values = state[0], _rebuild(state[1])
    if dtype.name.endswith("DatetimeTZDtype"):
        zone = dtype.state.get("_tz", dtype.state.get("tz"))
        return pd.DatetimeIndex(values.ravel(), tz="UTC").tz_convert(_zone(zone))
    if dtype.name.endswith("CategoricalDtype"):
        return np.array([*_rebuild(dtype.state["categories"]), None], object)[values]
    return values


def _nullable(record: Record) -> np.ndarray:
    values, is_missing = (_rebuild(record.state[name]) for name in ("_data", "_mask"))
    return np.where(is_missing, np.nan, values) if is_missing.any() else values


def _timestamp(record: Record) -> pd.Timestamp:
    count, _, zone, *unit = record.arguments  # the unit, since pandas 2, is one of NumPy's codes
    units: dict[Any, Any] = {(7,): "s", (8,): "ms", (9,): "us"}
    return pd.Timestamp(count, unit=units.get(tuple(unit), "ns"), tz=zone and _zone(zone))


def _datetime(record: Record) -> datetime.datetime:
    packed, zone, *_ = *record.arguments, None
    time = datetime.datetime(_rebuild(packed))  # type: ignore[call-arg]
    return time.replace(tzinfo=zone and _zone(zone))


def _zone(record: Record) -> datetime.tzinfo:
    """One of datetime, zoneinfo, pytz or dateutil, which save an offset, a name or a path."""
    saved = [*record.arguments, *(record.state.values() if isinstance(record.state, dict) else ())]
    names = [str(getattr(each, "name", "")) for each in (record, *saved)]
    if "datetime.timedelta" in names:
        offset = saved[names.index("datetime.timedelta") - 1]
        return datetime.timezone(datetime.timedelta(*offset.arguments))
    if record.name == "pytz.FixedOffset":
        return datetime.timezone(datetime.timedelta(minutes=saved[0]))
    if any(name.lower().endswith("utc") for name in names):
        return datetime.UTC
    if (name := next((each for each in saved if isinstance(each, str)), None)) is None:
        raise _NotAllowedError(f"the time zone {record.name}")
    return zoneinfo.ZoneInfo(name.rpartition("zoneinfo/")[2])


def _arrow_text(record: Record) -> np.ndarray:
    _, length, missing, first, buffers, *_ = record.state["_pa_array"].arguments[0]
    valid, offsets, text = (bytes(_rebuild(each.arguments[0])) if each else b"" for each in buffers)
    bounds = np.frombuffer(offsets, "<i8")[first : first + length + 1].tolist()
    cells = np.array([text[a:b].decode() for a, b in itertools.pairwise(bounds)], object)
    if missing and valid:
        bits = np.unpackbits(np.frombuffer(valid, np.uint8), bitorder="little")
        cells[bits[first : first + length] == 0] = None
    return cells


def _index(record: Record) -> Any:
    kind, fields = record.arguments
    if kind.name.endswith("RangeIndex"):
        return pd.RangeIndex(fields["start"], fields["stop"], fields["step"])
    if kind.name.endswith("MultiIndex"):
        levels, codes = (list(map(_rebuild, fields[name])) for name in ("levels", "codes"))
        return pd.MultiIndex(levels, codes, names=list(fields["names"]))
    index = pd.Index(_rebuild(fields["data"]), name=fields.get("name"))
    if fields.get("tz") and getattr(index, "tz", None) is None:  # apart from the times, before 1.0
        return pd.DatetimeIndex(index, tz="UTC").tz_convert(_zone(fields["tz"]))
    return index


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
    **dict.fromkeys(("__pyx_unpickle_NDArrayBacked", "Categorical"), _extension_array),
    **dict.fromkeys(("DatetimeArray", "TimedeltaArray", "StringArray"), _extension_array),
    **dict.fromkeys(("IntegerArray", "FloatingArray", "BooleanArray"), _nullable),
    "ArrowStringArray": _arrow_text,
    "dtype": _dtype,
    "_reconstruct": _reconstructed,
    "_frombuffer": lambda record: _array(*record.arguments[:4]),
    "scalar": lambda record: _array(record.arguments[1], record.arguments[0], (), "C")[()],
    "bytearray": lambda record: memoryview(_rebuild(record.arguments[0])),
    "slice": lambda record: slice(*record.arguments),
    "encode": lambda record: record.arguments[0].encode("latin-1"),
    "date": lambda record: datetime.date(_rebuild(record.arguments[0])),  # type: ignore[call-arg]
    "time": lambda record: datetime.time(_rebuild(*record.arguments)),
    "datetime": _datetime,
    **dict.fromkeys(("_unpickle_timestamp", "Timestamp"), _timestamp),
    **dict.fromkeys(("_nat_unpickle", "__nat_unpickle"), lambda _: None),
}
