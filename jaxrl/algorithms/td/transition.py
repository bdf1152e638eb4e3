"""What a learner takes and reports at each step, and the part of a step that all share."""

from typing import Any, NamedTuple, Self, TypeVar

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxrl.algorithms.td.numerics import is_tame
from jaxrl.core.errors import InputError


class Transition(struct.PyTreeNode):
    """One step of experience. A stream has a leading time axis on each field.

    Attributes:
        x: `[features]`, or for a sparse learner `[active]` indices padded with -1.
        reward: The reward, cumulant or supervised target that followed `x`.
        x_next: Like `x`. After a terminal step it is all zeros, all padding, or None.
        first: Whether an episode starts at `x`, so that the trace is cleared beforehand.
        discount: Takes the place of the learner's `gamma` between `x` and `x_next`: in this step's
            TD error, and in the next step's trace decay.
        rho: The importance ratio of the action taken at `x`: its probability under the target
            policy, over that under the behaviour policy. Only `TD`, `GTD` and `TDRC` take one.
    """

    x: ArrayLike
    reward: ArrayLike
    x_next: ArrayLike | None
    first: ArrayLike = False
    discount: ArrayLike | None = None
    rho: ArrayLike | None = None


class TDInfo(struct.PyTreeNode):
    """What happened in one update.

    Attributes:
        td_error: `reward + discount * value(x_next) - value(x)`, or 0 if the update was skipped.
        prediction: `value(x)`, before the weights moved.
        overshoot: The factor by which the overshoot guard shrank the step; 1 if it did not act.
        skipped: Whether the input was unusable, so that nothing was learnt.
    """

    td_error: Float[Array, "..."]
    prediction: Float[Array, "..."]
    overshoot: Float[Array, "..."]
    skipped: Bool[Array, "..."]


class LearnerState(struct.PyTreeNode):
    """What every learner's state has, beside its `weights`, `[features]`.

    Attributes:
        discount: That of the last step, by which the trace decays next.
        num_skipped: The updates skipped so far.
    """

    discount: Float[Array, ""] = struct.field(kw_only=True, default_factory=lambda: jnp.zeros(()))
    num_skipped: Int[Array, ""] = struct.field(
        kw_only=True, default_factory=lambda: jnp.zeros((), jnp.int32)
    )

    def _with_weights(self, weights: Array) -> Self:
        """This state, which must be fresh from `init`, with `weights` in place of zeros."""
        return self.replace(weights=weights)


StateT = TypeVar("StateT", bound=LearnerState)


class Step(NamedTuple):
    """The scalars of one update.

    An unusable step has no error, no decay and no features, so the usual arithmetic changes
    nothing. That is cheaper than choosing between two states, which XLA cannot do in place.
    """

    value: Array
    next_value: Array
    td_error: Array
    decay: Array  # of the trace, before `x` joins it
    continues: Array  # whether the last step led to `x`
    discount: Array  # to keep for the next step
    usable: Array
    rho: Array | None  # by which the trace is multiplied, once `x` has joined it

    @classmethod
    def begin(
        cls, state: LearnerState, data: Transition, gamma: ArrayLike, lam: ArrayLike, values: Array
    ) -> "Step":
        """`values` are those of `x` and `x_next`, and NaN for features that are unusable."""
        (value, next_value), dtype = values, values.dtype
        discount = _scalar("discount", gamma if data.discount is None else data.discount, dtype)
        td_error = _scalar("reward", data.reward, dtype) + discount * next_value - value
        usable = is_tame(td_error)  # every non-finite input reaches the error
        rho = None if data.rho is None else _scalar("rho", data.rho, dtype)
        if rho is not None:
            usable &= is_tame(rho) & (rho >= 0)
        previous = jnp.where(_scalar("first", data.first, bool), 0, state.discount)
        return cls(
            value=value,
            next_value=next_value,
            td_error=jnp.where(usable, td_error, 0),
            decay=jnp.where(usable, previous * lam, 1).astype(dtype),
            continues=usable & (previous != 0),
            # A skipped step may still mark the edge of an episode, which no trace may cross.
            discount=jnp.where(usable | (discount == 0), discount, previous),
            usable=usable,
            rho=None if rho is None else jnp.where(usable, rho, 1),
        )

    def finish(self, state: StateT, overshoot: ArrayLike) -> tuple[StateT, TDInfo]:
        skipped = ~self.usable
        info = TDInfo(self.td_error, self.value, jnp.asarray(overshoot, self.value.dtype), skipped)
        return state.replace(discount=self.discount, num_skipped=state.num_skipped + skipped), info


def as_stream(data: Transition) -> Transition:
    """`data` with a time axis on every field; a scalar holds for all steps."""
    x = jnp.asarray(data.x)
    if x.ndim != 2:
        raise InputError(f"a stream's x must have shape [time, features], not {x.shape}")

    def timed(name: str, value: Any) -> Array:
        array = jnp.asarray(value)
        if array.ndim and len(array) != len(x):
            raise InputError(f"the stream has {len(x)} steps of x, but {len(array)} of {name}")
        return array if array.ndim else jnp.broadcast_to(array, len(x))

    fields = {name: value for name, value in vars(data).items() if value is not None}
    return data.replace(**{name: timed(name, value) for name, value in fields.items()})


def _scalar(name: str, value: ArrayLike, dtype: Any) -> Array:
    array = jnp.asarray(value, dtype)
    if array.ndim:
        raise InputError(
            f"{name} must be a scalar, not of shape {array.shape}; use run for a stream, "
            "a Horde for many predictions, or jax.vmap for a sweep"
        )
    return array
