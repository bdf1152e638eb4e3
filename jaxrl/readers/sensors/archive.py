"""A NumPy `.npz` archive as a table."""

from pathlib import Path

import numpy as np
import pandas as pd

from jaxrl.core.errors import InputError
from jaxrl.readers.tables.report import Report, listing
from jaxrl.readers.tables.streams import open_zip
from jaxrl.readers.tables.table import Table

_NAME_KEYS = ("names", "channels", "columns")


def read_archive(path: Path, report: Report) -> Table:
    """A column for each `[samples]` array, and for each column of a `[samples, channels]` array.

    An array `names` may name the columns of the only array that has any.
    """
    arrays = _arrays(path)
    listed = (key for key in arrays if key.lower() in _NAME_KEYS and arrays[key].dtype.kind in "SU")
    names = arrays.pop(key).ravel() if (key := next(listed, None)) else None
    length = max((len(array) for array in arrays.values() if array.ndim in (1, 2)), default=0)
    if not length:
        raise InputError(f"{path} holds no array of shape [samples] or [samples, channels]")
    timed = {k: a for k, a in arrays.items() if a.ndim in (1, 2) and len(a) == length}
    for key, array in arrays.items():
        if array.ndim == 2 and key not in timed and array.shape[1] == length:
            raise InputError(f"{path}: {key} has shape {array.shape}; samples must come first")
    if others := [key for key in arrays if key not in timed]:
        report.add(f"left out arrays that do not have {length:,} rows: {listing(others)}")
    widths = [array.shape[1] for array in timed.values() if array.ndim == 2]
    if names is not None and widths != [len(names)]:
        raise InputError(
            f"{path}: its {len(names)} names need exactly one array of shape "
            f"[samples, {len(names)}]"
        )
    if max(widths, default=0) > length:
        raise InputError(f"{path} has more channels than samples; samples must come first")
    frames = [_frame(key, array, names) for key, array in timed.items()]
    return Table.of(pd.concat(frames, axis=1), str(path), report)


def _arrays(path: Path) -> dict[str, np.ndarray]:
    with open_zip(path):
        try:
            with np.load(path, allow_pickle=False) as arrays:
                return {key: np.asarray(array) for key, array in arrays.items()}
        except (MemoryError, ValueError) as error:
            cause = str(error)
    if "allow_pickle" in cause:
        cause = "it holds Python objects; save plain arrays, with names as strings"
    raise InputError(f"{path}: {cause}")


def _frame(key: str, array: np.ndarray, names: np.ndarray | None) -> pd.DataFrame:
    if array.dtype.kind == "S":
        array = array.astype(str)
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    if array.dtype.names:
        return pd.DataFrame(array)
    if array.ndim == 1:
        return pd.DataFrame({key: array})
    numbered = [f"{key}_{column}" for column in range(array.shape[1])]
    return pd.DataFrame(array, columns=numbered if names is None else names.astype(str))
