"""From readings to learnt predictions, for a log's chunks and for live samples alike.

Readings and predictions are scaled so that a channel's range is `[0, 1]`. A prediction is
`(1 - gamma)` times the discounted sum of the readings to come, which is a weighted mean of them.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxrl.algorithms import td
from jaxrl.algorithms.td.history import NUM_BANDS, History
from jaxrl.algorithms.td.names import named
from jaxrl.analysis.nexting.settings import Learning
from jaxrl.core.errors import InputError

MAX_WEIGHTS = 50_000_000  # in each Horde
TAME = -1.0, 2.0  # a wild reading counts as no further out than this


class Lesson(NamedTuple):
    """Some steps of a stream. A change is NaN across a gap, and to or from a wild reading."""

    readings: Float[Array, "steps+1 channels"]
    changes: Float[Array, "steps channels"]
    discount: Float[Array, "steps scales channels"]
    bands: Float[Array, "steps+1 channels bands"]


class Forecaster(struct.PyTreeNode):
    """One kind of learner for every channel at every time scale.

    Attributes:
        horde: Its demons are in the order `[scales, channels]`.
        coder: Tiles all channels, for all demons. With None, each sees its channel's `History`.
        learns_change: Whether it learns a channel's changes, and not its readings.
    """

    horde: td.Horde
    coder: td.TileCoder | None
    gamma: Float[ArrayLike, " scales"]
    learns_change: bool = struct.field(pytree_node=False)

    @classmethod
    def of(cls, config: Learning, learner: str, num_channels: int) -> "Forecaster":
        """Raises `InputError` if there would be too many weights."""
        coder, num_demons = None, len(config.timescales) * num_channels
        if config.features != "history":
            tiles = td.Tilings(resolution=config.resolution, count=config.tilings, independent=True)
            coder = td.TileCoder.from_ranges(np.zeros(num_channels), np.ones(num_channels), tiles)
            if num_demons * coder.num_features > MAX_WEIGHTS:
                raise InputError(
                    f"{num_demons:,} predictions from {coder.num_features:,} features exceed the "
                    f"limit of {MAX_WEIGHTS:,} weights; choose fewer --channels, --timescales or "
                    "--tilings"
                )
        alpha = config.step_size / (NUM_BANDS if coder is None else coder.num_active)
        each = named(learner, alpha, config.mu, config.init_normalizer, lam=config.lam)
        gamma = 1 - 1 / np.array(config.timescales, float)
        return cls(td.Horde(each, num_demons), coder, gamma, config.cumulant == "change")

    @property
    def num_features(self) -> int:
        return NUM_BANDS if self.coder is None else self.coder.num_features

    def init(self) -> Any:
        return self.horde.init(self.num_features)

    def lesson(
        self,
        history: History,
        readings: Float[ArrayLike, "steps+1 channels"],
        breaks: Bool[ArrayLike, " steps"],
        real: Bool[ArrayLike, " steps"],
    ) -> tuple[History, Lesson]:
        """The next history, and what there is to learn from `readings`.

        `breaks` marks the steps across a gap in time. Steps that are not `real` only pad the last
        chunk, so they must not end a trace.
        """
        readings = jnp.asarray(readings, float)
        changes = jnp.diff(readings, axis=0)
        changes = jnp.where(jnp.asarray(breaks)[:, None] | (abs(changes) > 1), jnp.nan, changes)
        # With a NaN the update is skipped, and the discount of 0 keeps the trace from the gap.
        gaps = jnp.isnan(changes) & jnp.asarray(real)[:, None]
        discount = jnp.where(gaps[:, None], 0, jnp.asarray(self.gamma)[:, None])
        history, bands = history.run(readings)
        return history, Lesson(readings, changes, discount, bands)

    def learn(
        self, state: Any, lesson: Lesson
    ) -> tuple[Any, Float[Array, "steps scales channels"]]:
        """The next state, and the learners' values before each step. Add `offset` to those."""
        shape, x = lesson.discount.shape, self._features(lesson)
        # The discounted sum of a channel's changes is its mean to come, less its reading now.
        cumulant = lesson.changes[:, None]
        if not self.learns_change:
            means = (1 - jnp.asarray(self.gamma)[:, None]) * lesson.readings[1:, None].clip(*TAME)
            cumulant = jnp.where(jnp.isnan(cumulant), jnp.nan, means)
        cumulant = jnp.broadcast_to(cumulant, shape).reshape(shape[0], -1)
        discount = lesson.discount.reshape(cumulant.shape)
        stream = td.Transition(x[:-1], cumulant, x[1:], discount=discount)
        if self.coder is None:  # each demon has features of its own, which a Horde cannot take
            axes: Any = td.Transition(1, 1, 1, None, 1)  # type: ignore[arg-type]
            state, info = jax.vmap(self.horde.learner.run, (0, axes), (0, 1))(state, stream)
        else:
            state, info = self.horde.run(state, stream)
        return state, info.prediction.reshape(shape)

    def predict(self, state: Any, lesson: Lesson) -> Float[Array, "scales channels"]:
        """The learners' values at the last reading. Add `offset` to them."""
        predict = jax.vmap(self.horde.learner.predict) if self.coder is None else self.horde.predict
        return predict(state, self._features(lesson)[-1]).reshape(lesson.discount.shape[1:])

    def offset(self, readings: Any) -> Any:
        """What turns a learner's value into a prediction. It is NaN where there is no reading."""
        return readings if self.learns_change else 0 * readings

    def _features(self, lesson: Lesson) -> Array:
        if self.coder is None:
            return jnp.tile(lesson.bands, (1, lesson.discount.shape[1], 1))
        return self.coder.dense(lesson.readings)
