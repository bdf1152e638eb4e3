"""Checks on the seats, conditions and trajectories that users pass. Tracers pass."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Int

from jaxrl.core.errors import InputError
from jaxrl.core.pytree import is_traced
from jaxrl.envs.bridge.notation import PADDING


def as_actions(name: str, actions: Any, rank: int) -> Any:
    """An integer array of `rank` axes. Lists of different lengths are padded to one table."""
    if rank == 2 and isinstance(actions, list | tuple):
        rows = [as_actions(f"each of {name}", row, 1) for row in actions]
        actions = rows if is_traced(rows) else pad_rows(rows, np.int32)
    array = _as_array(actions)
    if array.ndim != rank or (array.size and array.dtype.kind not in "iu"):
        shape = "[length]; use jax.vmap for a batch" if rank == 1 else "[boards, length]"
        raise InputError(
            f"{name} is {array.dtype}{list(array.shape)}, but must be integers {shape}"
        )
    return array if array.dtype.kind == "i" else array.astype(np.int32)


def _as_array(value: Any) -> Any:
    try:
        return np.asarray(value)
    except jax.errors.TracerArrayConversionError:
        return jnp.asarray(value)


def pad_rows(rows: Sequence[Any], dtype: Any) -> np.ndarray:
    table = np.full((len(rows), max(map(len, rows), default=0)), PADDING, dtype)
    for padded, row in zip(table, rows, strict=True):
        padded[: len(row)] = row
    return table


def per_row(name: str, value: Any, num_rows: int, dtype: Any) -> Any:
    """One value for each row, from that or from one for all."""
    array = _as_array(value)
    if array.shape not in ((), (num_rows,)):
        raise InputError(f"{name} needs one value or {num_rows}, not shape {array.shape}")
    return (jnp if is_traced(array) else np).broadcast_to(array, (num_rows,)).astype(dtype)


def as_seat(player: ArrayLike) -> Int[Array, ""]:
    """North stands in where no player is to move."""
    return jnp.maximum(player, 0).astype(jnp.int32) & 3


def check_conditions(dealer: Any, vul_ns: Any, vul_ew: Any) -> None:
    check_seats("dealer", dealer)
    for name, value in (("vul_ns", vul_ns), ("vul_ew", vul_ew)):
        _check_below(name, value, 2, "True or False")


def check_seats(name: str, value: Any) -> None:
    _check_below(name, value, 4, "a seat from 0 (North) to 3 (West)")


def _check_below(name: str, value: Any, limit: int, meaning: str) -> None:
    if value is None or is_traced(value):
        return
    array = np.asarray(value)
    bad = array[(array < 0) | (array >= limit)] if array.dtype.kind in "biu" else array.ravel()
    if bad.size:
        raise InputError(f"{name} must be {meaning}, not {bad[:1].tolist()[0]!r}")
