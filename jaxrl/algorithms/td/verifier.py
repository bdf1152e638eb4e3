"""Predictions checked against the returns that followed them."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxrl.core.checks import check_count, check_number
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import is_traced, jit

MAX_DELAY = 10**6


class VerifierState(struct.PyTreeNode):
    """The predictions that await their returns, in a ring of `[*shape, delay]`."""

    prediction: Float[Array, "... delay"]
    partial_return: Float[Array, "... delay"]
    weight: Float[Array, "... delay"]  # of the next cumulant in that return
    valid: Bool[Array, "... delay"]
    oldest: Int[Array, ""]


class Verdict(struct.PyTreeNode):
    """The prediction of `delay` steps ago. Where it is not `valid`, the numbers are 0.

    Attributes:
        prediction: What was predicted.
        true_return: The discounted sum of the `delay` cumulants that followed.
        valid: False until `delay` steps have passed, or if either number is not finite.
    """

    prediction: Float[Array, "..."]
    true_return: Float[Array, "..."]
    valid: Bool[Array, "..."]

    @property
    def error(self) -> Float[Array, "..."]:
        return self.true_return - self.prediction


class Verifier(struct.PyTreeNode, kw_only=True):
    """Measures true errors online and in constant memory, like RLPark's `TDErrorMonitor`.

    Attributes:
        gamma: The discount: a scalar, or one for each prediction.
        precision: A return is cut off once the largest `gamma` has discounted to this.
        delay: The steps in a return, in place of those that `precision` gives. It sets shapes, so
            it must be given if `gamma` is traced.
    """

    gamma: ArrayLike
    precision: float = struct.field(pytree_node=False, default=0.01)
    delay: int | None = struct.field(pytree_node=False, default=None)

    @property
    def num_steps(self) -> int:
        """The delay of each verdict."""
        check_number("gamma", self.gamma, high=1)
        if self.delay is not None:
            check_count("delay", self.delay, high=MAX_DELAY)
            return self.delay
        if is_traced(self.gamma) or (gamma := float(np.max(self.gamma))) == 1:
            raise InputError("delay must be given when gamma is 1 or traced")
        if not 0 < self.precision < 1:
            raise InputError(f"precision must be between 0 and 1, not {self.precision!r}")
        steps = math.ceil(math.log(self.precision) / math.log(gamma)) if gamma else 1
        check_count(f"the delay for gamma = {gamma}", steps, high=MAX_DELAY)
        return steps

    def init(self, shape: int | tuple[int, ...] | None = None) -> VerifierState:
        """An empty state for predictions of `shape`; by default, that of `gamma`."""
        shape = np.shape(self.gamma) if shape is None else shape
        ring = (*np.broadcast_shapes(shape), self.num_steps)
        zeros = functools.partial(jnp.zeros, ring)
        return VerifierState(zeros(), zeros(), zeros(), zeros(bool), jnp.zeros((), jnp.int32))

    @jit
    def update(
        self,
        state: VerifierState,
        prediction: ArrayLike,
        cumulant: ArrayLike,
        discount: ArrayLike | None = None,
        end: ArrayLike = False,
    ) -> tuple[VerifierState, Verdict]:
        """Take a prediction and the cumulant that followed it, and judge an earlier one.

        Args:
            state: From `init`. The other arguments must broadcast to its shape.
            prediction: As in a learner's `info.prediction`.
            cumulant: The transition's `reward`.
            discount: The transition's, if it has one. 0 completes the pending returns.
            end: The stream breaks here: discard this call's inputs and all that is pending.
        """
        shape, dtype = state.prediction.shape[:-1], state.prediction.dtype
        discount = self.gamma if discount is None else discount
        given = {"prediction": prediction, "cumulant": cumulant, "discount": discount, "end": end}
        for name, value in given.items():
            if not _fits(jnp.asarray(value).shape, shape):
                raise InputError(f"{name} has shape {jnp.shape(value)}, but init was given {shape}")
        valid = state.valid[..., state.oldest] & ~jnp.asarray(end, bool)
        verdict = Verdict(
            prediction=jnp.where(valid, state.prediction[..., state.oldest], 0),
            true_return=jnp.where(valid, state.partial_return[..., state.oldest], 0),
            valid=valid,
        )

        prediction, cumulant, discount, end = (
            jnp.asarray(value, dtype)[..., None] for value in (prediction, cumulant, discount, end)
        )
        delay = state.valid.shape[-1]
        fresh = jnp.arange(delay, dtype=jnp.int32) == state.oldest
        known, usable = jnp.isfinite(prediction), jnp.isfinite(cumulant) & jnp.isfinite(discount)
        weight = jnp.where(fresh, 1, state.weight)
        partial_return = jnp.where(fresh, 0, state.partial_return)
        pending = VerifierState(
            prediction=jnp.where(fresh & known, prediction, state.prediction),
            partial_return=partial_return + weight * jnp.where(usable, cumulant, 0),
            weight=weight * jnp.where(usable, discount, 0),
            # A bad cumulant spoils only the returns that still give it any weight.
            valid=jnp.where(fresh, known, state.valid) & (usable | (weight == 0)) & (end == 0),
            oldest=(state.oldest + 1) % delay,
        )
        return pending, verdict

    @jit
    def run(
        self,
        state: VerifierState,
        prediction: ArrayLike,
        cumulant: ArrayLike,
        discount: ArrayLike | None = None,
        end: ArrayLike | None = None,
    ) -> tuple[VerifierState, Verdict]:
        """`update` along a leading time axis, which each array given must have."""
        given = {"prediction": prediction, "cumulant": cumulant, "discount": discount, "end": end}
        stream = {name: jnp.asarray(value) for name, value in given.items() if value is not None}
        return jax.lax.scan(lambda state, step: self.update(state, **step), state, stream)


def _fits(shape: tuple[int, ...], target: tuple[int, ...]) -> bool:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, wanted) for size, wanted in pairs)
