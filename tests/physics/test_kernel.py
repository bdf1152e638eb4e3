"""A step becomes one kernel only where XLA can make one, since it aborts otherwise."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec

from jaxrl.core.fusion import fence
from jaxrl.physics.rigid import batching, kernel

pytestmark = pytest.mark.skipif(
    jax.default_backend() != "cpu" or jax.__version_info__ >= kernel._FIRST_UNTESTED_JAX,
    reason="makes no such kernel here",
)
TABLE = np.arange(4000.0, dtype=np.float32)  # too large for XLA to copy into a kernel
STATES = np.arange(128.0, dtype=np.float32)


def looked_up(static, form, state, unread):
    return jax.lax.fori_loop(0, 3, lambda _, x: jnp.asarray(TABLE)[x.astype(int) + 1], state)


def summed(static, form, state, unread):
    return (state * TABLE[:, None]).sum(0)


def batched(function):
    return jax.jit(jax.vmap(lambda state: batching.call(function, None, state, -state)))


def is_one_kernel(function, argument):
    lowered = function.trace(argument).lower(lowering_platforms=("cpu",))
    return "xla_cpu_small_call" in lowered.as_text()


def test_constants_and_arguments_that_are_not_read_do_no_harm():
    step = batched(looked_up)
    assert is_one_kernel(step, STATES)
    np.testing.assert_array_equal(step(STATES), STATES + 3)
    np.testing.assert_array_equal(jax.jit(lambda: step(STATES))(), STATES + 3)


def test_a_long_sum_is_left_to_xlas_library():
    assert not is_one_kernel(batched(summed), STATES)
    np.testing.assert_allclose(batched(summed)(STATES), STATES * TABLE.sum(), rtol=1e-4)


def test_a_program_that_may_span_devices_is_left_as_it_is():
    mesh = AbstractMesh((2,), ("x",), (AxisType.Auto,))
    step, rows = batched(looked_up), NamedSharding(mesh, PartitionSpec("x"))
    states = jax.ShapeDtypeStruct(STATES.shape, STATES.dtype, sharding=rows)
    assert not is_one_kernel(step, states)
    assert "xla_cpu_small_call" not in jax.export.export(step)(STATES).mlir_module()
    each = jax.shard_map(step, mesh=mesh, in_specs=rows.spec, out_specs=rows.spec)
    assert is_one_kernel(jax.jit(each), states)


@pytest.mark.parametrize("count", [1, 7, 32, 64])
def test_only_a_short_batch_on_a_cpu_gets_ballast_which_changes_no_number(count):
    states = np.resize(np.float32([-1.5, -0.0, 1e-30, np.inf, np.nan, 3e38]), count)
    step = batched(lambda static, form, state, unread: fence(state))
    assert np.asarray(step(states)).tobytes() == states.tobytes()
    for platform in "cpu", "cuda":
        text = step.trace(states).lower(lowering_platforms=(platform,)).as_text()
        assert ("stablehlo.abs" in text) == (platform == "cpu" and count in (7, 32))
