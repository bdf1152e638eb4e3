"""Two Hordes and a baseline on one stream, scored against the returns that followed.

A prediction is in the units of its channel, scaled to `[0, 1]`: it is `(1 - gamma)` times the
discounted sum of the readings to come, which is a weighted mean of them.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxrl.algorithms import td
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import jit
from jaxrl.workflows.td.config import NextingConfig

METHODS = ("autostep", "td", "repeat")
MAX_WEIGHTS = 50_000_000  # in each Horde
_PRECISION = 1e-3  # of a true return, as a share of the channel's range
_WINDOW = 600  # samples to plot


class Tally(struct.PyTreeNode):
    """Sums over the samples that could be scored."""

    squared_error: Float[Array, "scales methods channels"]
    count: Int[Array, "scales channels"]

    @property
    def rmse(self) -> np.ndarray:
        """`[scales, methods, channels]`, with NaN where nothing was scored."""
        count = np.asarray(self.count)[:, None]
        return np.sqrt(np.asarray(self.squared_error, float) / np.where(count, count, np.nan))


class Progress(struct.PyTreeNode):
    """All that a run carries from chunk to chunk. Its size does not depend on the stream's length.

    Attributes:
        learners: The state of each Horde, by method.
        verifiers: The state for each time scale.
        tally: Of the samples after the warm-up.
        window: Each method's predictions and then the true return; NaN where there is none.
    """

    learners: dict[str, Any]
    verifiers: tuple[Any, ...]
    tally: Tally
    window: Float[Array, "scales samples methods+1 channels"]


class Predictors(struct.PyTreeNode):
    """The demons of a Horde are in the order `[scales, channels]`."""

    coder: td.TileCoder
    hordes: dict[str, td.Horde]
    verifiers: tuple[td.Verifier, ...]
    first_scored: int
    first_plotted: int
    window_length: int = struct.field(pytree_node=False)
    learns_change: bool = struct.field(pytree_node=False)

    @classmethod
    def of(cls, config: NextingConfig, num_channels: int, num_samples: int) -> "Predictors":
        """Raises `InputError` if there would be too many weights, or too few samples."""
        tilings = td.Tilings(resolution=config.resolution, count=config.tilings, independent=True)
        coder = td.TileCoder.from_ranges(np.zeros(num_channels), np.ones(num_channels), tilings)
        gammas = [1 - 1 / timescale for timescale in config.timescales]
        num_demons = len(gammas) * num_channels
        if num_demons * coder.num_features > MAX_WEIGHTS:
            raise InputError(
                f"{num_demons:,} predictions from {coder.num_features:,} features exceed the limit "
                f"of {MAX_WEIGHTS:,} weights; choose fewer --channels, --timescales or --tilings"
            )
        verifiers = tuple(td.Verifier(gamma=gamma, precision=_PRECISION) for gamma in gammas)
        delay = max(verifier.num_steps for verifier in verifiers)
        first_scored, verified = int(config.warmup * num_samples), num_samples - delay
        if verified <= first_scored:
            raise InputError(
                f"{num_samples:,} samples are too few: a true return at a time scale of "
                f"{max(config.timescales):g} takes {delay:,} samples, after a warm-up of "
                f"{first_scored:,}; choose shorter --timescales or a smaller --warmup"
            )
        alpha = config.step_size / coder.num_active
        learners = {
            "autostep": td.AutostepTD(
                lam=config.lam,
                init_alpha=alpha,
                mu=config.mu,
                init_normalizer=config.init_normalizer,
            ),
            "td": td.TD(lam=config.lam, alpha=alpha),
        }
        hordes = {name: td.Horde(learner, num_demons) for name, learner in learners.items()}
        window = min(_WINDOW, verified)
        changes = config.cumulant == "change"
        return cls(coder, hordes, verifiers, first_scored, verified - window, window, changes)

    def init(self) -> Progress:
        scales, channels = len(self.verifiers), len(self.coder.low)
        return Progress(
            {name: horde.init(self.coder.num_features) for name, horde in self.hordes.items()},
            tuple(verifier.init((len(METHODS), channels)) for verifier in self.verifiers),
            Tally(
                jnp.zeros((scales, len(METHODS), channels)),
                jnp.zeros((scales, channels), jnp.int32),
            ),
            jnp.full((scales, self.window_length, len(METHODS) + 1, channels), jnp.nan, float),
        )

    @jit
    def advance(
        self,
        progress: Progress,
        readings: Float[ArrayLike, "steps+1 channels"],
        breaks: Bool[ArrayLike, " steps+1"],
        start: int,
    ) -> tuple[Progress, Tally]:
        """Learn from the samples from number `start` on. The tally is of this chunk's verdicts."""
        readings = jnp.asarray(readings, float)
        now = readings[:-1]
        following = jnp.where(jnp.asarray(breaks)[1:, None] | jnp.isnan(now), jnp.nan, readings[1:])
        learners, learnt = self._learn(progress.learners, readings, following)

        verifiers, tallies, scored, windows = [], [], [], []
        for scale, verifier in enumerate(self.verifiers):
            state = progress.verifiers[scale]
            predictions = jnp.stack([learnt["autostep"][:, scale], learnt["td"][:, scale], now], 1)
            # A learner that has diverged must be scored too.
            predictions = jnp.nan_to_num(predictions, nan=1e9).clip(-1e9, 1e9)
            state, verdict = verifier.run(state, predictions, (1 - verifier.gamma) * following)
            samples = start + jnp.arange(len(now)) - state.valid.shape[-1]
            verifiers.append(state)
            tallies.append(_tally(verdict, True))
            scored.append(_tally(verdict, (samples >= self.first_scored)[:, None]))
            windows.append(_record(progress.window[scale], verdict, samples - self.first_plotted))
        tally = jax.tree.map(jnp.add, progress.tally, _stack(scored))
        return Progress(learners, tuple(verifiers), tally, jnp.stack(windows)), _stack(tallies)

    def _learn(
        self, states: dict[str, Any], readings: Array, following: Array
    ) -> tuple[dict[str, Any], dict[str, Array]]:
        """The next states, and predictions `[steps, scales, channels]`."""
        gamma = jnp.stack([verifier.gamma for verifier in self.verifiers])[:, None]
        now, following = readings[:-1, None], following[:, None]
        if self.learns_change:
            # The discounted sum of a channel's changes is its mean to come, less its reading now.
            cumulant, offset = following - now, now
        else:
            cumulant, offset = (1 - gamma) * following, jnp.zeros_like(now)
        # With a NaN the update is skipped, and the discount of 0 keeps the trace from the gap.
        discount = jnp.where(jnp.isnan(following), 0, gamma)
        shape, x = discount.shape, self.coder.dense(readings)
        cumulant = jnp.broadcast_to(cumulant, shape).reshape(len(now), -1)
        stream = td.Transition(x[:-1], cumulant, x[1:], discount=discount.reshape(cumulant.shape))
        learnt, predictions = {}, {}
        for name, horde in self.hordes.items():
            learnt[name], info = horde.run(states[name], stream)
            predictions[name] = offset + info.prediction.reshape(shape)
        return learnt, predictions


def _tally(verdict: td.Verdict, wanted: ArrayLike) -> Tally:
    counted = verdict.valid[:, 0] & wanted
    return Tally((verdict.error**2).sum(0, where=counted[:, None]), counted.sum(0, dtype=jnp.int32))


def _record(window: Array, verdict: td.Verdict, places: Array) -> Array:
    rows = jnp.concatenate([verdict.prediction, verdict.true_return[:, :1]], axis=1)
    rows = jnp.where(verdict.valid[:, :1], rows, jnp.nan)
    return window.at[places].set(rows, mode="drop", wrap_negative_indices=False)


def _stack(tallies: list[Tally]) -> Tally:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *tallies)
