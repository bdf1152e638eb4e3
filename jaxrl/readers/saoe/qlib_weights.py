"""The tensors of qlib's trained policies, read from PyTorch's files without PyTorch."""

import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.readers.tables.pickles import Record, read_records
from jaxrl.readers.tables.streams import open_zip

MAX_BYTES = 500_000_000  # after decompression
_STORAGES = {"torch.FloatStorage": "<f4", "torch.DoubleStorage": "<f8", "torch.HalfStorage": "<f2"}


def read_tensors(path: Path) -> dict[str, np.ndarray]:
    if path.is_file() and not zipfile.is_zipfile(path):
        raise InputError(f"{path} is not a zip as PyTorch has saved since 1.6")
    with open_zip(path, MAX_BYTES) as archive:
        members = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    if "data.pkl" not in members or members.get("byteorder", b"little") != b"little":
        raise InputError(f"{path} was not saved by PyTorch on a little-endian machine")
    saved = _mapping(read_records(members["data.pkl"], str(path)), path)
    if "vessel" in saved:
        saved = _mapping(_mapping(saved["vessel"], path).get("policy"), path)
    wanted = [name for name in saved if str(name).startswith(("actor.", "critic.value", "model."))]
    return {name: _tensor(saved[name], members, f"{path}: {name}") for name in wanted}


def _mapping(value: Any, path: Path) -> dict[Any, Any]:
    if isinstance(value, Record) and value.name == "collections.OrderedDict":
        return value.items
    if not isinstance(value, dict):
        found = value.name if isinstance(value, Record) else type(value).__name__
        raise InputError(f"{path} holds {found} in place of a state dict; nothing was run")
    return value


def _tensor(record: Any, members: dict[str, bytes], place: str) -> np.ndarray:
    if not isinstance(record, Record) or record.name != "torch._utils._rebuild_tensor_v2":
        raise InputError(f"{place} is not a tensor; nothing was run")
    try:
        (_, storage, key, *_), offset, shape, strides, *_ = record.arguments
        flat = np.frombuffer(members[f"data/{key}"], _STORAGES[storage.name])
        if math.prod(shape) > len(flat):
            raise IndexError("it is larger than its storage")
        # Indexing checks its bounds, which a strided view would not.
        values = flat[offset + np.tensordot(strides, np.indices(shape), 1)]
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{place} is damaged: {error}") from None
    if not np.isfinite(values).all():
        raise InputError(f"{place} is not finite")
    return values
