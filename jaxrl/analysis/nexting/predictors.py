"""The learners and their baselines on one stream, scored against the returns that followed."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxrl.algorithms import td
from jaxrl.algorithms.td import names as td_names
from jaxrl.algorithms.td.history import NUM_BANDS, History, LeastSquares
from jaxrl.analysis.nexting.forecaster import TAME, Forecaster
from jaxrl.analysis.nexting.settings import Learning
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import jit

LABELS = td_names.LABELS | {"rls": "least squares", "repeat": "current reading"}
_PRECISION = 1e-3  # a true return is cut off where the discount falls to this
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
        history, least_squares: None in a run saved in format 1, which had neither.
    """

    learners: dict[str, Any]
    verifiers: tuple[Any, ...]
    tally: Tally
    window: Float[Array, "scales samples methods+1 channels"]
    history: History | None
    least_squares: LeastSquares | None


class Predictors(struct.PyTreeNode):
    """The methods that are compared, and a verifier for each time scale to score them.

    `methods` names the chosen learner, plain TD, least squares and the current reading, in order.
    """

    forecasters: dict[str, Forecaster]
    verifiers: tuple[td.Verifier, ...]
    first_scored: int
    first_plotted: int
    num_samples: int
    methods: tuple[str, ...] = struct.field(pytree_node=False)
    num_channels: int = struct.field(pytree_node=False)
    window_length: int = struct.field(pytree_node=False)

    @classmethod
    def of(
        cls, config: Learning, num_channels: int, num_samples: int, warmup: float
    ) -> "Predictors":
        """The first `warmup` share of the samples is not scored.

        Raises `InputError` if there would be too many weights, or too few samples.
        """
        names: tuple[str, ...] = config.learner, "td"
        forecasters = {name: Forecaster.of(config, name, num_channels) for name in names}
        gammas = [1 - 1 / timescale for timescale in config.timescales]
        verifiers = tuple(td.Verifier(gamma=gamma, precision=_PRECISION) for gamma in gammas)
        delay = max(verifier.num_steps for verifier in verifiers)
        first_scored, verified = int(warmup * num_samples), num_samples - delay
        if verified <= first_scored:
            raise InputError(
                f"{num_samples:,} samples are too few: a true return at a time scale of "
                f"{max(config.timescales):g} takes {delay:,} samples, after a warm-up of "
                f"{first_scored:,}; choose shorter --timescales or a smaller --warmup"
            )
        # Only a run saved in format 1 has no `features`, and it had no least squares.
        baselines = ("repeat",) if config.features is None else ("rls", "repeat")
        methods = *forecasters, *baselines
        window = min(_WINDOW, verified)
        places = first_scored, verified - window, num_samples
        return cls(forecasters, verifiers, *places, methods, num_channels, window)

    @property
    def chosen(self) -> Forecaster:
        return self.forecasters[self.methods[0]]

    def init(self) -> Progress:
        scales, methods, channels = len(self.verifiers), len(self.methods), self.num_channels
        history = fits = None
        if "rls" in self.methods:
            history = History.empty(channels)
            fits = jax.vmap(lambda: LeastSquares.empty(scales, NUM_BANDS), axis_size=channels)()
        return Progress(
            {name: forecaster.init() for name, forecaster in self.forecasters.items()},
            tuple(verifier.init((methods, channels)) for verifier in self.verifiers),
            Tally(jnp.zeros((scales, methods, channels)), jnp.zeros((scales, channels), jnp.int32)),
            jnp.full((scales, self.window_length, methods + 1, channels), jnp.nan, float),
            history,
            fits,
        )

    @jit
    def advance(
        self,
        progress: Progress,
        readings: Float[ArrayLike, "steps+1 channels"],
        breaks: Bool[ArrayLike, " steps+1"],
        start: int,
    ) -> tuple[Progress, Tally, Float[Array, "steps scales channels"]]:
        """Learn from a chunk of samples, of which the first has the number `start`.

        It also returns the errors that became known in it, and the chosen learner's predictions.
        """
        readings, breaks = jnp.asarray(readings, float), jnp.asarray(breaks)[1:]
        numbers = start + jnp.arange(len(breaks))
        progress, learnt = self._learn(progress, readings, breaks, numbers + 1 < self.num_samples)

        tame = readings.clip(*TAME)
        now = tame[:-1, None]
        following = jnp.where(breaks[:, None] | jnp.isnan(tame[:-1]), jnp.nan, tame[1:])
        offsets = {name: each.offset(now) for name, each in self.forecasters.items()}
        forecasts = jnp.stack([offsets.get(name, now) + learnt[name] for name in self.methods], 2)
        # A learner that has diverged must be scored too.
        forecasts = jnp.nan_to_num(forecasts, nan=1e9).clip(-1e9, 1e9)

        verifiers, tallies, scored, windows = [], [], [], []
        for scale, verifier in enumerate(self.verifiers):
            cumulant = (1 - verifier.gamma) * following
            state, verdict = verifier.run(progress.verifiers[scale], forecasts[:, scale], cumulant)
            samples = numbers - state.valid.shape[-1]
            verifiers.append(state)
            tallies.append(_tally(verdict, True))
            scored.append(_tally(verdict, (samples >= self.first_scored)[:, None]))
            windows.append(_record(progress.window[scale], verdict, samples - self.first_plotted))
        progress = progress.replace(
            verifiers=tuple(verifiers),
            tally=jax.tree.map(jnp.add, progress.tally, _stack(scored)),
            window=jnp.stack(windows),
        )
        chosen = self.chosen.offset(readings[:-1, None]) + learnt[self.methods[0]]
        return progress, _stack(tallies), chosen

    def _learn(
        self, progress: Progress, readings: Array, breaks: Array, real: Array
    ) -> tuple[Progress, dict[str, Array]]:
        """The progress, and what each method adds to its offset, `[steps, scales, channels]`."""
        history = progress.history or History.empty(self.num_channels)
        history, lesson = self.chosen.lesson(history, readings, breaks, real)
        states, learnt = {}, {"repeat": jnp.zeros_like(lesson.discount)}
        for name, forecaster in self.forecasters.items():
            states[name], learnt[name] = forecaster.learn(progress.learners[name], lesson)
        if progress.least_squares is not None:
            fits, learnt["rls"] = jax.vmap(LeastSquares.run, (0, 1, 1, 2), (0, 2))(
                progress.least_squares, lesson.bands[:-1], lesson.changes, lesson.discount
            )
            progress = progress.replace(history=history, least_squares=fits)
        return progress.replace(learners=states), learnt


def _tally(verdict: td.Verdict, wanted: ArrayLike) -> Tally:
    counted = verdict.valid[:, 0] & wanted
    return Tally((verdict.error**2).sum(0, where=counted[:, None]), counted.sum(0, dtype=jnp.int32))


def _record(window: Array, verdict: td.Verdict, places: Array) -> Array:
    rows = jnp.concatenate([verdict.prediction, verdict.true_return[:, :1]], axis=1)
    rows = jnp.where(verdict.valid[:, :1], rows, jnp.nan)
    return window.at[places].set(rows, mode="drop", wrap_negative_indices=False)


def _stack(tallies: list[Tally]) -> Tally:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *tallies)
