"""Many updates in one compiled call, whose state stays on the device."""

import collections
import dataclasses
import functools
from typing import Any

import jax
import jax.extend.core
import jax.numpy as jnp
from jax.tree_util import Partial
from jaxtyping import Array

from jaxrl.core import Env, InputError, sharding
from jaxrl.core.compiling import SOONER, trains_briefly
from jaxrl.core.pytree import all_finite, named_leaves, strongly_typed
from jaxrl.runs import memory
from jaxrl.runs.loop import Updates

MOST_UPDATES = 256  # in one chunk


@dataclasses.dataclass
class Scanned:
    """A phase of `num_updates` calls of `step(state, env, number) -> (state, info)`.

    The size of a chunk is an argument of one program, so it cannot change a result.

    Attributes:
        step: A pytree, whose leaves are arguments of the program. `number` counts from 0.
        weights: By which the objectives of `episode_return` are summed. None takes their mean.
        shard: Whether `step` divides its work among all devices.
    """

    step: Partial
    num_updates: int
    weights: Any = None
    shard: bool = False

    def compile(self, state: Any, env: Env) -> list[str]:
        """Get ready for states like `state`, if the memory suffices, and return the columns."""
        memory.check("the learner's state", memory.size_of(state))
        self._constants = sharding.placed((self.step, env, self.weights), self.shard)
        layout = sharding.replicated() if self.shard else None
        like = jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=layout), state
        )
        traced = _program(layout).trace(like, *self._constants, 0, 0)
        memory.check("an update", _largest_result(traced.jaxpr.jaxpr))
        options = SOONER if trains_briefly(env, state.policy) else None
        self._program = traced.lower().compile(options)
        memory.check_program("an update", self._program)
        return list(traced.out_info[1])

    def advance(self, state: Any, first: int, count: int) -> Updates:
        state, *record = self._program(state, *self._constants, first, min(count, MOST_UPDATES))
        columns, done, finite = jax.device_get(record)  # the one wait
        values = zip(*(x[: done - (not finite)].tolist() for x in columns.values()), strict=True)
        rows = [dict(zip(columns, row, strict=False)) for row in values]
        rows = rows if columns else [{} for _ in range(done - (not finite))]
        return Updates(state if finite else None, rows, bool(finite))


@functools.cache
def _program(layout: Any) -> Any:
    return jax.jit(_chunk, donate_argnums=0, out_shardings=layout)


def _chunk(
    state: Any, step: Partial, env: Env, weights: Any, first: Array, count: Array
) -> tuple[Any, dict[str, Array], Array, Array]:
    """The last state, the columns of metrics, the updates done, and whether the last was sound."""

    @jax.jit  # so that it is traced once
    def update(state: Any, number: Array) -> tuple[Any, dict[str, Array]]:
        after, info = step(state, env, number)
        after = strongly_typed(after)
        _check_kept(state, after)
        return after, _figures(info, env, weights)

    def body(carry: tuple[Any, Any, Array, Array]) -> tuple[Any, Any, Array, Array]:
        state, columns, done, _ = carry
        state, row = update(state, first + done)
        columns = jax.tree.map(lambda column, value: column.at[done].set(value), columns, row)
        return state, columns, done + 1, all_finite((row.get("loss"), state.policy))

    done = jnp.zeros((), int)
    row = update.eval_shape(state, first + done)[1]
    columns = jax.tree.map(lambda value: jnp.zeros(MOST_UPDATES, value.dtype), row)
    start = state, columns, done, jnp.asarray(True)
    return jax.lax.while_loop(lambda carry: (carry[2] < count) & carry[3], body, start)


def _figures(info: Any, env: Env, weights: Any) -> dict[str, Array]:
    """One number for each name in `info`, in its order."""
    figures = collections.OrderedDict()
    for name, value in named_leaves(info).items():
        value = jnp.asarray(value)
        if name == "episode_return" and weights is not None:
            value = value.reshape(-1, env.num_objectives).mean(0) @ jnp.asarray(weights, float)
        value = value.astype(int) if value.dtype == bool else value
        figures[name or "info"] = value.reshape(()) if value.size == 1 else value.mean()
    return figures


def _check_kept(before: Any, after: Any) -> None:
    old, new = (
        {name: f"{leaf.dtype}{list(leaf.shape)}" for name, leaf in named_leaves(state).items()}
        for state in (before, after)
    )
    for name in old | new:
        if old.get(name) != new.get(name):
            raise InputError(
                f"a learner's step must keep the shapes and types of its state, but {name} goes "
                f"from {old.get(name, 'absent')} to {new.get(name, 'absent')}"
            )


def _largest_result(jaxpr: Any) -> float:
    """A loose floor on the memory needed, for sizes so vast that compiling would never end.

    XLA may fuse an array away or never compute it, so only a hundredth of it counts.
    """
    arrays = [x.aval for eqn in jaxpr.eqns for x in eqn.outvars if hasattr(x.aval, "dtype")]
    inner = map(_largest_result, jax.extend.core.subjaxprs(jaxpr))
    return max([0, *inner, *(memory.size_of(array) / 100 for array in arrays)])
