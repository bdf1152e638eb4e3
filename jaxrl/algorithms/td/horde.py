"""A Horde: many general value functions learnt from one feature stream (Sutton et al., 2011)."""

import functools
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike

from jaxrl.algorithms.td.diagnostics import Diagnosis
from jaxrl.algorithms.td.learner import Learner
from jaxrl.algorithms.td.transition import TDInfo, Transition
from jaxrl.core.checks import check_count
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import select

# On a CPU, a large Horde learns in blocks of demons whose state fits a cache of this many bytes.
# For a stream, a block fits the cache that the cores share, and stays there for every step. For a
# single update, it fits one core's cache, so that it is fetched from memory only once.
_SHARED_CACHE = 2**23
_CORE_CACHE = 2**18


class Horde(Learner):
    """Many predictions from one stream of features (Sutton et al., 2011).

    Each learner, called a demon, estimates the discounted sum of its own signal, the cumulant:

        value[t] = E[cumulant[t + 1] + discount[t + 1] value[t + 1]]

    The demons share `x`, `x_next` and `first`. A transition's `reward` holds the cumulants, and its
    `rho` the importance ratio of each demon's own target policy. They and `discount` are each
    `[demons]` or a scalar for all. The state is the learner's with a leading `[demons]` axis.
    Infos, predictions, errors and diagnoses have a last axis `[demons]`. A non-finite cumulant or
    ratio stops only its own demon.

    Attributes:
        learner: Any learner. Each of its numbers is a scalar for all demons, or `[demons]`.
        num_demons: The number of predictions.

    Examples:
        >>> import numpy as np
        >>> from jaxrl.algorithms import td
        >>> horde = td.Horde(td.TD(gamma=np.array([0.5, 0.9]), lam=0.0, alpha=0.1), num_demons=2)
        >>> x = np.ones((2000, 1))
        >>> state, info = horde.run(horde.init(1), td.Transition(x, np.ones((2000, 2)), x))
        >>> print(horde.predict(state, x[0]).round(2))
        [ 2. 10.]
    """

    learner: Learner
    num_demons: int = struct.field(pytree_node=False)

    @property
    def _takes_indices(self) -> bool:
        return self.learner._takes_indices

    @property
    def _gamma(self) -> ArrayLike:
        return self.learner._gamma

    def _validate(self) -> None:
        check_count("num_demons", self.num_demons)
        if not isinstance(self.learner, Learner) or isinstance(self.learner, Horde):
            raise InputError(
                f"a Horde takes one learner, such as td.AutostepTD(): {self.learner!r}"
            )
        self.learner._validate()

    def _check_shapes(self) -> None:
        for path, leaf in jax.tree.leaves_with_path(self.learner):
            name = jax.tree_util.keystr(path)[1:]
            if "[" in name:
                raise InputError(f"{name.partition('[')[0]} must be an array, not a list or tuple")
            if np.shape(leaf) not in ((), (self.num_demons,)):
                raise InputError(
                    f"{name} must be a scalar or have shape ({self.num_demons},), "
                    f"not {np.shape(leaf)}"
                )

    def _check_ratio(self, data: Transition) -> None:
        self.learner._check_ratio(data)

    def _sized(self) -> Self:
        return self.replace(learner=self.learner._sized())

    def _init(self, num_features: int, num_active: int | None) -> Any:
        return self._each(lambda learner: learner._init(num_features, num_active))

    def _update(self, state: Any, data: Transition) -> tuple[Any, TDInfo]:
        return self._learn(type(self.learner)._update, state, data, timed=False)

    def _run(self, state: Any, stream: Transition) -> tuple[Any, TDInfo]:
        state, info = self._learn(type(self.learner)._run, state, stream, timed=True)
        return state, jax.tree.map(jnp.transpose, info)

    def _predict(self, state: Any, x: ArrayLike) -> Array:
        values = self._each(lambda learner, state: learner._predict(state, x), state)
        return jnp.moveaxis(values, 0, -1)

    def _num_features(self, state: Any) -> int:
        return self.learner._num_features(state)

    def _reset(self, state: Any, indices: Array) -> Any:
        return self._each(lambda learner, state: learner._reset(state, indices), state)

    def _estimate_error(self, state: Any) -> Array:
        return self._each(lambda learner, state: learner._estimate_error(state), state)

    def _diagnose(self, state: Any, since: Any, collapse: float, tolerance: float) -> Diagnosis:
        return self._each(
            lambda learner, *states: learner._diagnose(*states, collapse, tolerance), state, since
        )

    def _each(self, function: Callable[..., Any], *batched: Any) -> Any:
        return _vmap(function, self.learner, *batched, size=self.num_demons)

    def _learn(
        self, method: Callable[..., Any], state: Any, data: Transition, timed: bool
    ) -> tuple[Any, TDInfo]:
        """`method(learner, state, data)` for each demon. Infos have the demons' axis first.

        `timed` says that `data` is a stream, with a leading time axis.
        """
        if jnp.shape(state.num_skipped) != (self.num_demons,):
            raise InputError(f"the state is not from a Horde of {self.num_demons} demons")
        signals = {
            name: self._per_demon(name, value, timed)
            for name in ("reward", "discount", "rho")
            if (value := getattr(data, name)) is not None
        }

        def learn(learner: Learner, state: Any, signals: dict[str, Array]) -> tuple[Any, TDInfo]:
            return method(learner, state, data.replace(**signals))

        state_bytes = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(state))
        if state_bytes <= _SHARED_CACHE or self._takes_indices:
            return self._each(learn, state, signals)
        block_bytes = _SHARED_CACHE if timed else _CORE_CACHE
        size = max(self.num_demons * block_bytes // state_bytes, 1)
        return jax.lax.platform_dependent(
            cpu=lambda: _in_blocks(learn, self.learner, state, signals, size),
            default=lambda: self._each(learn, state, signals),
        )

    def _per_demon(self, name: str, value: ArrayLike, timed: bool) -> Array:
        """`[demons]`, or `[demons, time]` for a stream."""
        array = jnp.asarray(value)
        if array.ndim == timed:
            return jnp.broadcast_to(array, (self.num_demons, *array.shape))
        if array.shape[timed:] != (self.num_demons,):
            raise InputError(
                f"each step's {name} must be a scalar or have shape ({self.num_demons},), "
                f"not {array.shape[timed:]}"
            )
        return array.T


def _in_blocks(
    learn: Callable[..., Any], learner: Learner, state: Any, signals: dict[str, Array], size: int
) -> tuple[Any, TDInfo]:
    """`learn` for `size` demons at a time, in place. The last block may overlap the one before."""
    num_demons = len(state.num_skipped)

    def cut(tree: Any, start: ArrayLike) -> Any:
        def rows(leaf: Array) -> Array:
            return jax.lax.dynamic_slice_in_dim(leaf, start, size) if jnp.ndim(leaf) else leaf

        return jax.tree.map(rows, tree)

    def paste(state: Any, block: Any, start: ArrayLike) -> Any:
        write = functools.partial(jax.lax.dynamic_update_slice_in_dim, start_index=start, axis=0)
        return jax.tree.map(write, state, block)

    def step(carry: tuple[Any, Any, Array], first_new: Array) -> tuple[Any, TDInfo]:
        # Writing the last block before reading the next is what lets XLA work in place.
        state, start = paste(*carry), jnp.minimum(first_new, num_demons - size)
        learners, before, own = cut((learner, state, signals), start)
        block, info = _vmap(learn, learners, before, own, size=size)
        if num_demons % size:
            block = select(start + jnp.arange(size) >= first_new, block, before)
        return (state, block, start), info

    firsts = jnp.arange(0, num_demons, size)
    carry, infos = jax.lax.scan(step, (state, cut(state, 0), firsts[0]), firsts)
    overlap = -num_demons % size

    def joined(leaf: Array) -> Array:
        return jnp.concatenate([leaf[:-1].reshape(-1, *leaf.shape[2:]), leaf[-1, overlap:]])

    return paste(*carry), jax.tree.map(joined, infos)


def _vmap(function: Callable[..., Any], learner: Learner, *batched: Any, size: int) -> Any:
    """`function` for each of `size` demons. The learner's scalars are shared."""
    axes = jax.tree.map(lambda leaf: 0 if jnp.ndim(leaf) else None, learner)
    return jax.vmap(function, (axes, *(0 for _ in batched)), axis_size=size)(learner, *batched)
