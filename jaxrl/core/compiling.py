"""Compiler options for programs that take longer to compile than to run."""

import functools
import math
from typing import Any, cast

import jax

from jaxrl.core.env import Env
from jaxrl.core.pytree import Function, is_traced

# JAX 0.10 still has XLA's older code generator for CPUs, which compiles a third sooner. Its code is
# about as fast for small envs and networks, but not for an ant or a GRU. The second option keeps
# sums from that version's kernel library, which is slow on small arrays.
SOONER: dict[str, Any] = (
    {
        "xla_cpu_use_fusion_emitters": False,
        "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    }
    if jax.__version_info__ < (0, 11)
    else {}
)
QUICK_TO_COMPILE = SOONER | {"xla_backend_optimization_level": 0}
_SMALL_POLICY = 20_000  # numbers


def jit_with(options: dict[str, Any], function: Function, *static_argnames: str) -> Function:
    """`jit` with these options. Inside another program it takes that program's, as JAX demands."""
    nested = jax.jit(function, static_argnames=static_argnames)
    alone = jax.jit(nested, static_argnames=static_argnames, compiler_options=options)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        # Inside another program, even a new array is a tracer.
        return (nested if is_traced((arguments, jax.device_put(0))) else alone)(*arguments)

    return cast(Function, call)


def jit_once(function: Function, *static_argnames: str) -> Function:
    """`jit` for a function that runs once, and so is compiled without optimisation if it can be."""
    return jit_with(QUICK_TO_COMPILE, function, *static_argnames)


def trains_briefly(env: Env, policy: Any) -> bool:
    """Whether training should be compiled with `SOONER`."""
    size = sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(policy))
    return env._trains_briefly and size < _SMALL_POLICY
