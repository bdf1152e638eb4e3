"""The interface of every learner."""

import dataclasses
import functools
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxrl.algorithms.td.diagnostics import Diagnosis
from jaxrl.algorithms.td.indices import as_indices, ones_at, sum_at
from jaxrl.algorithms.td.numerics import dot, dot_pair, is_tame
from jaxrl.algorithms.td.traces import Vector
from jaxrl.algorithms.td.transition import Step, TDInfo, Transition, as_stream
from jaxrl.core.checks import check_count, check_number
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import Polymorphic, is_traced, jit

MAX_FEATURES = 2**31 - 2  # indices are int32, and the sparse learner has a spare row


class Learner(Polymorphic):
    """A linear predictor that learns online: an immutable pytree of hyperparameters.

    Real numbers are leaves, so they can be swept with `vmap`.
    """

    def init(self, num_features: int, num_active: int | None = None) -> Any:
        """A state with zero weights. Raises `InputError` for a bad setting.

        Args:
            num_features: The number of weights.
            num_active: The most indices in one `x`. Only a sparse learner reads it.
        """
        check_count("num_features", num_features, high=MAX_FEATURES)
        self._validate()
        self._check_shapes()
        if self._takes_indices or num_active is not None:
            check_count("num_active", num_active)
        return _init(self._sized(), num_features, num_active)

    @jit
    def update(self, state: Any, data: Transition) -> tuple[Any, TDInfo]:
        """Learn from one transition.

        One that holds a non-finite number is skipped, and counted in `state.num_skipped`.
        """
        self._check_ratio(data)
        return self._update(state, data)

    @jit
    def run(self, state: Any, stream: Transition) -> tuple[Any, TDInfo]:
        """`update` on each step of `stream`, `[time, ...]`. The info is `[time]`."""
        self._check_ratio(stream)
        if self._unrolls:
            return jax.lax.scan(self._update, state, as_stream(stream), unroll=2)
        return self._run(state, as_stream(stream))

    @jit
    def predict(self, state: Any, x: ArrayLike) -> Float[Array, "..."]:
        """The current value of `x`, which may have leading batch axes."""
        return self._predict(state, x)

    def reset_weights(self, state: Any, indices: ArrayLike) -> Any:
        """Forget all about one feature, or an array of them padded with -1."""
        array = jnp.asarray(indices) if is_traced(indices) else np.asarray(indices)
        if not array.size:
            return state
        if not jnp.issubdtype(array.dtype, jnp.integer):
            raise InputError(f"indices must be integers, not {array.dtype}")
        num_features = self._num_features(state)
        if isinstance(array, np.ndarray):
            for index in array[(array < -1) | (array >= num_features)][:1]:
                raise InputError(f"index {index} is not -1 or one of the {num_features} features")
        return _reset(self, state, array)

    @jit
    def diagnose(
        self, state: Any, since: Any = None, *, collapse: float = 1e-4, tolerance: float = 1e-3
    ) -> Diagnosis:
        """How the step sizes have fared, for a learner that adapts them.

        Args:
            state: The state to judge.
            since: An earlier state to compare it with; by default, the initial one.
            collapse: A step size has collapsed below this share of `init_alpha`.
            tolerance: It is frozen if it has moved by no more than this share of itself.
        """
        return self._diagnose(state, since, collapse, tolerance)

    @jit
    def estimate_error(self, state: Any) -> Float[Array, "..."]:
        """The root mean squared projected Bellman error of late, for `GTD` and `TDRC`.

        It is in the units of the reward, and needs no returns, which are never seen off-policy.
        Before the first update it is NaN.
        """
        return self._estimate_error(state)

    @property
    def _takes_indices(self) -> bool:
        return False

    @property
    def _takes_ratios(self) -> bool:
        return False

    @property
    def _unrolls(self) -> bool:
        """Whether a run of one learner is quicker with two steps in each turn of its loop."""
        return False

    @property
    def _gamma(self) -> ArrayLike:
        """The discount of the return that it predicts."""
        return 0.0

    def _validate(self) -> None:
        """Raise `InputError` for a bad setting. Leaves may be arrays or tracers."""

    def _check_shapes(self) -> None:
        for path, leaf in jax.tree.leaves_with_path(self):
            name, listed, _ = jax.tree_util.keystr(path)[1:].partition("[")
            if listed or np.ndim(leaf):
                raise InputError(
                    f"{name} must be a scalar; for an array of values, put the learner in a Horde "
                    "or under jax.vmap"
                )

    def _check_ratio(self, data: Transition) -> None:
        if data.rho is not None and not self._takes_ratios:
            raise InputError(
                f"{type(self).__name__} learns only on-policy, so it cannot use the importance "
                "ratio rho; use td.TDRC or td.GTD"
            )

    def _sized(self) -> Self:
        """This learner, with any static size fixed that it derives from its leaves."""
        return self

    def _init(self, num_features: int, num_active: int | None) -> Any:
        raise NotImplementedError

    def _update(self, state: Any, data: Transition) -> tuple[Any, TDInfo]:
        raise NotImplementedError

    def _run(self, state: Any, stream: Transition) -> tuple[Any, TDInfo]:
        return jax.lax.scan(self._update, state, stream)

    def _predict(self, state: Any, x: ArrayLike) -> Array:
        return dot(_features("x", x, state.weights, batch=True), state.weights)

    def _from_indices(self, state: Any, indices: Array) -> Array:
        """The `x` of the binary features that have these distinct indices."""
        if self._takes_indices:
            return indices
        return ones_at(len(state.weights), indices, state.weights.dtype)

    def _predict_at(self, state: Any, indices: Array) -> Array:
        """`_predict` of those features, at a cost that follows their number."""
        if self._takes_indices:
            return self._predict(state, indices)
        return sum_at(state.weights, indices)

    def _num_features(self, state: Any) -> int:
        return state.weights.shape[-1]

    def _forgotten(self, num_features: int) -> Any:
        """A state whose per-feature fields hold what a reset gives."""
        return self._init(num_features, None)

    def _reset(self, state: Any, indices: Array) -> Any:
        """`indices` is a vector, in which the number of features stands for none."""

        def reset(old: Array, new: Array) -> Array:
            return old.at[indices].set(new[0], mode="drop") if new.ndim else old

        return jax.tree.map(reset, state, self._forgotten(1))

    def _estimate_error(self, state: Any) -> Array:
        raise InputError(
            f"{type(self).__name__} keeps no estimate of its error; use td.TDRC or td.GTD, or "
            "on-policy a td.Verifier"
        )

    def _diagnose(self, state: Any, since: Any, collapse: float, tolerance: float) -> Diagnosis:
        if "init_alpha" not in (field.name for field in dataclasses.fields(self)):
            raise InputError(f"{type(self).__name__} has a fixed step size: nothing to diagnose")
        initial = vars(self)["init_alpha"]
        weights, alpha = (0, initial) if since is None else (since.weights, since.alpha)
        used = state.weights != weights
        return Diagnosis.of(state.alpha, alpha, used, collapse * initial, tolerance)


class TDLearner(Learner, kw_only=True):
    """A learner that bootstraps, and keeps a trace."""

    gamma: float = 0.9
    lam: float = 0.9

    @property
    def _gamma(self) -> ArrayLike:
        return self.gamma

    def _validate(self) -> None:
        check_number("gamma", self.gamma, high=1)
        check_number("lam", self.lam, high=1)

    def _update(self, state: Any, data: Transition) -> tuple[Any, TDInfo]:
        x, step = begin_dense(state, data, self.gamma, self.lam)
        return step.finish(*self._learn(state, x, step))

    def _learn(self, state: Any, x: Vector, step: Step) -> tuple[Any, ArrayLike]:
        """The next state, and the factor by which the step was shrunk."""
        raise NotImplementedError


@functools.partial(jax.jit, static_argnums=(1, 2))
def _init(learner: Learner, num_features: int, num_active: int | None) -> Any:
    return learner._init(num_features, num_active)


@jax.jit
def _reset(learner: Learner, state: Any, indices: Array) -> Any:
    none = learner._num_features(state)
    indices = as_indices("indices", indices.ravel())
    return learner._reset(state, jnp.where((indices < 0) | (indices > none), none, indices))


def begin_dense(
    state: Any, data: Transition, gamma: ArrayLike, lam: ArrayLike
) -> tuple[Vector, Step]:
    """The features to learn from, and the scalars of the step."""
    x = _features("x", data.x, state.weights)
    x_next = jnp.zeros_like(x) if data.x_next is None else data.x_next
    rows = x, _features("x_next", x_next, state.weights)
    pair = jnp.stack([jnp.where(is_tame(row), row, jnp.nan) for row in rows])
    step = Step.begin(state, data, gamma, lam, dot_pair(pair, state.weights))
    return jnp.where(step.usable, pair[0], 0), step


def check_rate(name: str, value: Any, positive: bool = False) -> None:
    """Raise `InputError` unless `value` is finite, and at least 0 or above it."""
    check_number(name, value)
    if is_traced(value):
        return
    if not np.isfinite(value).all() or (positive and not np.all(value)):
        raise InputError(f"{name} must be finite{' and above 0' * positive}, not {value!r}")


def _features(name: str, x: ArrayLike, weights: Vector, batch: bool = False) -> Array:
    if weights.ndim != 1:
        raise InputError("the state is a batch of states; use jax.vmap, or the Horde that made it")
    array = jnp.asarray(x, weights.dtype)
    if (array.shape[-1:] if batch else array.shape) != weights.shape:
        raise InputError(
            f"{name} must have shape {weights.shape}, not {array.shape}; a stream needs run, and "
            "active indices need SparseAutostepTD or TileCoder.dense"
        )
    return array
