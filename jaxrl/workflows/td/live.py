"""The predictor that `jaxrl td nexting` saves, which goes on learning from live readings."""

import dataclasses
import functools
import json
import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.typing import ArrayLike

from jaxrl.algorithms.td.history import History
from jaxrl.analysis.nexting.forecaster import Forecaster
from jaxrl.analysis.nexting.settings import Learning, check_learning
from jaxrl.core.errors import InputError
from jaxrl.core.files import replacing
from jaxrl.core.pytree import named_leaves
from jaxrl.readers.sensors.stream import Channel, scaled, unscaled
from jaxrl.readers.tables.report import listing

FILE = "predictor.npz"


class Predictor:
    """Takes one sample a call, learns from it, and predicts. Get one from `load_predictor`.

    Attributes:
        channels: Their names, in the order of readings and predictions.
        timescales: In samples, in the order of predictions.
    """

    def __init__(
        self, config: Learning, channels: Sequence[Channel], state: dict[str, Any]
    ) -> None:
        self.channels = tuple(channel.name for channel in channels)
        self.timescales = tuple(config.timescales)
        self._config, self._ranges, self._state = config, tuple(channels), state
        self._low, self._high = np.array([(each.low, each.high) for each in channels]).T
        self._forecaster = jax.device_put(Forecaster.of(config, config.learner, len(channels)))

    def update(
        self, readings: ArrayLike | Mapping[str, float], after_break: bool = False
    ) -> Float[np.ndarray, "timescales channels"]:
        """The discounted mean of each channel's readings to come, in its own units.

        Args:
            readings: A number for each channel, or a mapping or pandas row by name, which may hold
                others too. The last one stands in for a NaN or None, up to the run's `max_gap`
                times. After that the channel's predictions are NaN.
            after_break: This sample does not follow the last, so learn nothing from the jump.
        """
        row = scaled(self._numbers(readings), self._low, self._high)
        self._state, predictions = _update(
            self._forecaster, self._state, row, bool(after_break), self._config.max_gap
        )
        return unscaled(np.asarray(predictions, float), self._low, self._high)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all that it has learnt to a file, for `load_predictor`."""
        names = (field.name for field in dataclasses.fields(Learning))
        facts = {
            "settings": {name: getattr(self._config, name) for name in names},
            "channels": [dataclasses.asdict(channel) for channel in self._ranges],
        }
        arrays = named_leaves(self._state) | {"facts": json.dumps(facts, default=float)}
        with replacing(path) as file:
            np.savez(file, allow_pickle=False, **arrays)

    def _numbers(self, readings: Any) -> np.ndarray:
        if hasattr(readings, "keys"):
            if absent := [name for name in self.channels if name not in readings]:
                raise InputError(f"the readings lack {listing(absent)}; give NaN for a missing one")
            readings = [readings[name] for name in self.channels]
        try:
            row = np.asarray(readings, float)
        except (TypeError, ValueError) as error:
            raise InputError(f"each reading must be a number, or NaN: {error}") from None
        if row.shape != (len(self.channels),):
            raise InputError(
                f"a sample is one reading for each of {listing(self.channels)}, not an array of "
                f"shape {row.shape}"
            )
        return np.where(np.isfinite(row), row, np.nan)


def load_predictor(path: str | os.PathLike[str]) -> Predictor:
    """The predictor in a finished run folder, or in a file that `Predictor.save` wrote."""
    file = Path(path) / FILE if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"{file} does not exist; jaxrl td nexting writes one when it finishes")
    try:
        with np.load(file, allow_pickle=False) as saved:
            facts = json.loads(str(saved["facts"]))
            config = Learning(**facts["settings"])
            check_learning(config)
            channels = [Channel(**channel) for channel in facts["channels"]]
            learner = jax.eval_shape(Forecaster.of(config, config.learner, len(channels)).init)
            like = state_after(learner, History.empty(len(channels)), np.zeros(len(channels)))
            leaves = [
                jnp.asarray(saved[name].reshape(leaf.shape), leaf.dtype)
                for name, leaf in named_leaves(like).items()
            ]
    except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"{file} is damaged, or is not a predictor of this jaxrl") from None
    return Predictor(config, channels, jax.tree.unflatten(jax.tree.structure(like), leaves))


def state_after(learner: Any, history: History, last: ArrayLike) -> dict[str, Any]:
    """A predictor's state, once it has learnt from the scaled readings `last`.

    Its entry "held" counts the samples in a row for which each channel has had no reading.
    """
    held = jnp.zeros(np.shape(last), jnp.int32)
    return {"learner": learner, "history": history, "last": jnp.asarray(last, float), "held": held}


@functools.partial(jax.jit, donate_argnums=1)
def _update(
    forecaster: Forecaster, state: dict[str, Any], row: Array, after_break: Array, max_gap: int
) -> tuple[dict[str, Any], Array]:
    held = jnp.where(jnp.isnan(row), state["held"] + 1, 0)
    row = jnp.where((held > 0) & (held <= max_gap) & ~after_break, state["last"], row)
    history, lesson = forecaster.lesson(
        state["history"], jnp.stack([state["last"], row]), after_break[None], np.ones(1, bool)
    )
    learner, _ = forecaster.learn(state["learner"], lesson)
    predictions = forecaster.offset(row) + forecaster.predict(learner, lesson)
    return state_after(learner, history, row) | {"held": held}, predictions
