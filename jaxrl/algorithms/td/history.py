"""Features of each signal's own past, and a least-squares forecast from them."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

NUM_BANDS = 10
_KEPT = 1 - 0.5 ** np.arange(1, NUM_BANDS + 1)  # the decays of averages over 2 to 1,024 samples
_CLIP = 4.0  # a band is clipped to this many times its root mean square
_MEMORY = 10_000  # the samples over which that mean square is taken


class History(struct.PyTreeNode):
    """A bank of band-pass filters for each channel: the gaps between its moving averages.

    Readings are in units of their channel's range. The averages skip a reading that is missing, or
    that leaps by more than that range.

    Attributes:
        leads: The reading, less each moving average.
        mean_square: The recent mean square of each band.
        count: The number of samples in that mean.
        last: The last reading that was not skipped; NaN at first.
    """

    leads: Float[Array, "channels bands"]
    mean_square: Float[Array, "channels bands"]
    count: Float[Array, "channels 1"]
    last: Float[Array, "channels 1"]

    @classmethod
    def empty(cls, num_channels: int) -> "History":
        zeros = (jnp.zeros((num_channels, size)) for size in (NUM_BANDS, NUM_BANDS, 1))
        leads, mean_square, count = zeros
        return cls(leads, mean_square, count, count + jnp.nan)

    @property
    def features(self) -> Float[Array, "channels bands"]:
        """The bands, scaled so that each channel's have a mean squared length of about 1."""
        scores = _bands(self.leads) * jax.lax.rsqrt(jnp.maximum(self.mean_square, 1e-20))
        return scores.clip(-_CLIP, _CLIP) * NUM_BANDS**-0.5

    def run(
        self, readings: Float[Array, "steps+1 channels"]
    ) -> tuple["History", Float[Array, "steps+1 channels bands"]]:
        """The final history, and the features at each reading. `self` has seen `readings[0]`."""

        def step(old: History, pair: tuple[Array, Array]) -> tuple[History, Array]:
            before, reading = pair
            # Two readings that agree show a new level, whereas one alone is wild.
            change = reading - jnp.where(abs(reading - old.last) <= 1, old.last, before)
            known = abs(change) <= 1
            leads = jnp.where(known, _KEPT.astype(change.dtype) * (old.leads + change), old.leads)
            count = jnp.minimum(old.count + known, _MEMORY)
            excess = jnp.where(known, _bands(leads) ** 2 - old.mean_square, 0)
            mean_square = old.mean_square + excess / jnp.maximum(count, 1)
            new = History(leads, mean_square, count, jnp.where(known, reading, old.last))
            return new, new.features

        last, features = jax.lax.scan(step, self, (readings[:-1, :, None], readings[1:, :, None]))
        return last, jnp.concatenate([self.features[None], features])


class LeastSquares(struct.PyTreeNode):
    """Recursive least squares from `x` to several discounted sums of one cumulant.

    After each step its weights are exactly the ridge regression, with a penalty of 1, of the sums
    as far as they are known. A trace hands each cumulant to all earlier `x` at once.
    """

    inverse: Float[Array, "features features"]  # of the ridge plus the sum of x xᵀ
    trace: Float[Array, "scales features"]
    weights: Float[Array, "scales features"]

    @classmethod
    def empty(cls, num_scales: int, num_features: int) -> "LeastSquares":
        return cls(jnp.eye(num_features), *jnp.zeros((2, num_scales, num_features)))

    def run(
        self,
        x: Float[Array, "steps features"],
        cumulant: Float[Array, " steps"],
        discount: Float[Array, "steps scales"],
    ) -> tuple["LeastSquares", Float[Array, "steps scales"]]:
        """The last state, and the forecast before each step. A NaN cumulant teaches nothing."""

        def step(old: LeastSquares, row: tuple[Array, ...]) -> tuple[LeastSquares, Array]:
            x, cumulant, discount = row
            forecast = (old.weights * x).sum(-1)
            x, cumulant = (jnp.where(jnp.isnan(cumulant), 0, value) for value in (x, cumulant))
            gain = (old.inverse * x).sum(-1)
            inverse = old.inverse - gain[:, None] * gain / (1 + (gain * x).sum())
            trace = old.trace + x
            residual = cumulant * trace - forecast[:, None] * x
            weights = old.weights + (inverse * residual[:, None]).sum(-1)
            return LeastSquares(inverse, discount[:, None] * trace, weights), forecast

        return jax.lax.scan(step, self, (x, cumulant, discount))


def _bands(leads: Array) -> Array:
    return jnp.diff(leads, prepend=0)
