import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrl.networks import MLP, Recurrent, SharedFeatureDense

KEY = jax.random.key(0)
RNG = np.random.default_rng(0)


def test_shared_features_give_what_copies_of_them_would():
    shared, own = RNG.normal(size=(2, 3, 1, 5)), RNG.normal(size=(2, 3, 4, 2, 3))
    layer = SharedFeatureDense(7)
    output, variables = jax.jit(layer.init_with_output)(KEY, {"a": shared, "b": own})
    kernels = [variables["params"][part]["kernel"] for part in ("shared", "own")]
    copied = np.concatenate([np.repeat(shared, 4, 2), own.reshape(2, 3, 4, 6)], -1)
    np.testing.assert_allclose(output, copied @ np.concatenate(kernels), atol=1e-5)


@pytest.mark.parametrize(("shared", "layers"), [(True, 2), (False, 4)])
def test_a_shared_trunk_has_one_stack(shared, layers):
    variables = jax.eval_shape(MLP(shared_trunk=shared).init, KEY, jnp.zeros((1, 1, 1, 3)))
    assert len(variables["params"]) == layers


def test_a_whole_sequence_equals_single_steps_and_episodes_start_afresh():
    network = Recurrent("gru", 4, MLP(hidden=(4,)))
    observation = np.tile(RNG.normal(size=(3, 1, 2, 3)), (2, 1, 1, 1))
    first, active = (np.arange(6) % 3 == 0)[:, None], np.ones((6, 1, 2), bool)
    memory = network.initial_memory((1, 2))
    (whole, _, _), variables = jax.jit(network.init_with_output)(
        KEY, observation, memory, first, active
    )
    np.testing.assert_allclose(whole[:3], whole[3:], atol=1e-6)
    apply = jax.jit(network.apply)
    for time in range(6):
        now = slice(time, time + 1)
        features, _, memory = apply(variables, observation[now], memory, first[now], active[now])
        np.testing.assert_allclose(features, whole[now], atol=1e-6)
