"""Spreading a batch over all devices, of all hosts. XLA divides the work that follows from it."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxrl.core.pytree import Tree, is_key


def split(tree: Tree, axis: int = 0) -> Tree:
    """Under `jit`, `tree` with `axis` of each leaf divided among the devices, evenly or not."""
    return jax.lax.with_sharding_constraint(tree, _sharding(*[None] * axis, "batch"))


@jax.jit
def per_device(function: Callable[..., Tree], *batches: Any) -> Tree:
    """The pytree `function` on each device's own rows of `batches`, which must divide evenly."""
    rows = _sharding("batch")
    # With `check_vma`, the gradient of anything that the devices share would be summed over them.
    return jax.shard_map(
        function, mesh=rows.mesh, in_specs=rows.spec, out_specs=rows.spec, check_vma=False
    )(*batches)


def replicated() -> NamedSharding:
    """The layout in which every device holds the whole of an array."""
    return _sharding()


def placed(tree: Tree, shard: bool, copy: bool = False) -> Tree:
    """`tree` on the device, or with `shard` on all of them. `copy` gives each leaf a new buffer."""
    if shard:
        return jax.jit(_copied, out_shardings=_sharding())(tree)
    return jax.device_put(tree, may_alias=False if copy else None)


def gathered(tree: Tree) -> Tree:
    """Outside `jit`, a result as ordinary arrays, whole in every process. All must call it.

    What follows, from checkpoints to plots, then needs to know nothing of devices.
    """
    bits = jax.tree.map(lambda x: jax.random.key_data(x) if is_key(x) else x, tree)
    whole = jax.device_put(jax.device_get(jax.jit(_copied, out_shardings=_sharding())(bits)))
    return jax.tree.map(
        lambda new, old: jax.random.wrap_key_data(new, dtype=old.dtype) if is_key(old) else new,
        whole,
        tree,
    )


def _copied(tree: Tree) -> Tree:
    return jax.tree.map(jnp.copy, tree)


def _sharding(*axes: str | None) -> NamedSharding:
    # Unlike `jax.make_mesh`, this gives automatic axes, which plain vmapped code needs.
    return NamedSharding(Mesh(np.array(jax.devices()), ("batch",)), PartitionSpec(*axes))
