"""A whole step as one piece of CPU code.

XLA launches each loop of a program by itself, and a step has thousands that take less time than
their launch. It can also compile a call as one kernel, but chooses to only for tiny loops. Asked
to, it does not check that it can, and aborts if not. The checks are made here.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.extend.core
from jax.experimental.xla_metadata import set_xla_metadata
from jax.flatten_util import ravel_pytree
from jax.interpreters import mlir
from jaxtyping import Array

from jaxrl.core.fusion import vectorised_fences

_FIRST_UNTESTED_JAX = 0, 13
_LIBRARY_CALLS = "dot_general", "reduce_sum"  # XLA hands large ones to code that no kernel can call


def is_allowed(context: mlir.LoweringRuleContext) -> bool:
    """Devices cannot talk to each other within a kernel, and an export may be run on several."""
    module = context.module_context
    axes: Any = module.axis_context
    alone = getattr(axes, "num_devices", 0) == 1 or (
        hasattr(axes, "manual_axes") and axes.manual_axes == set(axes.mesh.axis_names)
    )
    exported = module.lowering_parameters.for_export
    return alone and not exported and jax.__version_info__ < _FIRST_UNTESTED_JAX


def call(function: Callable[..., list[Array]], *arrays: Array) -> list[Array]:
    """`function(*arrays)`, as one kernel if it can be. It must close over no tracer."""
    # A kernel must read every argument. So it gets just one, hidden so that XLA cannot fold it in.
    packed, unpack = ravel_pytree(arrays)
    with vectorised_fences(arrays[0].shape[-1]):
        program = jax.make_jaxpr(lambda packed: function(*unpack(packed)))(packed)
    run = jax.extend.core.jaxpr_as_fun(program)
    if _calls_library(program.jaxpr):
        return run(packed)
    results = _call.bind(
        jax.lax.optimization_barrier(packed), run=run, shapes=(*program.out_avals,)
    )
    return set_xla_metadata(results, inlineable="false", xla_cpu_small_call="true")


def _calls_library(program: jax.extend.core.Jaxpr) -> bool:
    return any(
        step.primitive.name in _LIBRARY_CALLS
        or any(map(_calls_library, jax.extend.core.jaxprs_in_params(step.params)))
        for step in program.eqns
    )


# Unlike `jit`, a primitive keeps its constants inside the call, and so out of the arguments.
_call = jax.extend.core.Primitive("jaxrl_kernel")
_call.multiple_results = True
_call.def_abstract_eval(lambda packed, run, shapes: shapes)
mlir.register_lowering(_call, mlir.lower_fun(lambda packed, run, shapes: run(packed)), inline=False)
