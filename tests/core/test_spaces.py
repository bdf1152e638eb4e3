import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from jax.scipy.stats import norm

from jaxrl import Box, Discrete, MultiDiscrete

KEY = jax.random.key(0)
KEYS = jax.random.split(KEY, 20_000)
RAGGED = MultiDiscrete((3, 2, 4))
ENTRIES = [slice(0, 3), slice(3, 5), slice(5, 9)]


def draws(sample):
    return np.asarray(jax.jit(jax.vmap(sample))(KEYS))


class TestDistributions(chex.TestCase):
    @chex.variants(with_jit=True, without_jit=True)
    def test_masked_categorical_is_exact(self):
        @self.variant
        def measure(logits, mask):
            distribution = Discrete(3).distribution(logits, mask)
            return distribution.log_prob(2), distribution.entropy(), distribution.mode()

        log_prob, entropy, mode = measure(
            jnp.log(jnp.array([1.0, 9.0, 3.0])), jnp.array([True, False, True])
        )
        np.testing.assert_allclose(log_prob, np.log(0.75), rtol=1e-6)
        np.testing.assert_allclose(entropy, -0.75 * np.log(0.75) - 0.25 * np.log(0.25), rtol=1e-6)
        assert mode == 2

    @chex.variants(with_jit=True, without_jit=True)
    def test_masked_gaussian_is_exact(self):
        @self.variant
        def measure(mean, log_std, mask):
            distribution = Box(1, 5, (3,)).distribution((mean, log_std), mask)
            return distribution.log_prob(jnp.full(3, 2.0)), distribution.entropy()

        mean, std = jnp.array([1.0, 2.0, 3.0]), jnp.array([0.5, 1.0, 4.0])
        log_prob, entropy = measure(mean, jnp.log(std), jnp.array([True, False, True]))
        np.testing.assert_allclose(log_prob, norm.logpdf(2, mean, std)[::2].sum(), rtol=1e-6)
        np.testing.assert_allclose(entropy, np.log(2 * np.pi * np.e * 0.5 * 4), rtol=1e-6)


@jax.jit
def ragged_measures(logits, mask, noise):
    def total(logits):
        distribution = RAGGED.distribution(logits, mask)
        action = distribution.from_noise(noise)
        measures = distribution.log_prob(action), distribution.entropy()
        return 100 * sum(measures), (action, *measures)

    return jax.grad(total, has_aux=True)(logits)


@given(
    logits=arrays(np.float32, (4, 3), elements=st.floats(-60, 60, width=32)),
    mask=arrays(bool, 9, fill=st.nothing()),
    noise=arrays(np.float32, 3, elements=st.sampled_from([0, 0.25, 0.5, 1 - 2**-23])),
)
def test_multi_discrete_is_a_product_of_masked_softmaxes(logits, mask, noise):
    gradient, (action, log_prob, entropy) = ragged_measures(logits, mask, noise)
    assert RAGGED.contains(action)
    assert np.isfinite(gradient).all()
    expected = np.zeros(2)
    for entry, slots in enumerate(ENTRIES):
        legal = mask[slots]
        weights = np.exp(logits[: len(legal), entry].astype(float)) * legal
        probabilities = (
            weights / weights.sum() if legal.any() else np.full(len(legal), 1 / len(legal))
        )
        assert probabilities[action[entry]] > 0
        positive = probabilities[probabilities > 0]
        expected += np.log(probabilities[action[entry]]), -(positive * np.log(positive)).sum()
    np.testing.assert_allclose([log_prob, entropy], expected, atol=1e-4, rtol=1e-5)


def test_samples_follow_the_probabilities():
    logits = jnp.log(jnp.array([[1.0, 1, 4], [2, 3, 3], [5, 9, 2], [9, 9, 1]]))
    actions = draws(RAGGED.distribution(logits, jnp.arange(9) != 6).sample)
    expected = [[1 / 8, 2 / 8, 5 / 8, 0], [1 / 4, 3 / 4, 0, 0], [4 / 7, 0, 2 / 7, 1 / 7]]
    shares = (actions[..., None] == np.arange(4)).mean(0)
    np.testing.assert_allclose(shares, expected, atol=0.015)  # four standard errors
    np.testing.assert_array_equal(shares == 0, np.array(expected) == 0)


def test_uniform_samples_obey_each_players_mask_and_tolerate_an_empty_one():
    mask = jnp.array([[True, False, True], [False, False, False]])
    actions = draws(lambda key: Discrete(3, shape=(2,)).sample(key, mask))
    shares = (actions[..., None] == np.arange(3)).mean(0)
    np.testing.assert_allclose(shares, [[0.5, 0, 0.5], [1 / 3] * 3], atol=0.015)


def test_box_samples_fill_every_kind_of_interval():
    space = Box([1, 2, -np.inf, -np.inf, 3], [3, np.inf, -2, np.inf, 9])
    values = draws(lambda key: space.sample(key, jnp.arange(5) < 4))
    assert jax.vmap(space.contains)(values).all()
    np.testing.assert_allclose(values.mean(0), [2, 3, -3, 0, 3], atol=0.03)
    np.testing.assert_allclose(values.std(0), [3**-0.5, 1, 1, 1, 0], atol=0.04)
    assert set(draws(Box(0, 2, (), int).sample)) == {0, 1, 2}
    assert set(draws(Box(0, 1, (), bool).sample)) == {False, True}


def test_gaussian_samples_have_their_moments():
    parameters = jnp.array([1.0, 7.0]), jnp.log(jnp.array([2.0, 2.0]))
    values = draws(Box(shape=(2,)).distribution(parameters, jnp.array([True, False])).sample)
    np.testing.assert_allclose([values.mean(0), values.std(0)], [[1, 0], [2, 0]], atol=0.06)


@pytest.mark.parametrize(
    ("space", "value"),
    [
        (Discrete(3), 3),
        (Discrete(3), 0.5),
        (Discrete(3), [0]),
        (RAGGED, [0, 2, 0]),
        (Box(0, 1, (1,)), [1.1]),
        (Box(shape=(1,)), [np.nan]),
    ],
)
def test_contains_refuses(space, value):
    assert not space.contains(np.array(value))


@pytest.mark.parametrize(
    "build",
    [
        lambda: Discrete(0),
        lambda: MultiDiscrete(()),
        lambda: MultiDiscrete((2, 2.5)),
        lambda: MultiDiscrete((2, 2), shape=(3,)),
        lambda: Box(1, 0),
        lambda: Box([0, 0], [1, 1], shape=(3,)),
    ],
)
def test_impossible_spaces_are_refused(build):
    with pytest.raises(ValueError, match="must"):
        build()


@pytest.mark.parametrize("space", [Discrete(2), MultiDiscrete((3, 3)), Box(0, 1, 2)], ids=repr)
@pytest.mark.parametrize("shape", [(), (3,), (2, 3)])
def test_a_mask_of_the_wrong_shape_is_refused(space, shape):
    with pytest.raises(ValueError, match="the mask must have shape"):
        jax.eval_shape(space.sample, KEY, np.ones(shape, bool))


def test_impossible_actions_have_no_probability():
    distribution = Discrete(3).distribution(jnp.array([0, 0, -np.inf]))
    probabilities = jnp.exp(distribution.log_prob(jnp.arange(-1, 4)))
    np.testing.assert_allclose(probabilities, [0, 0.5, 0.5, 0, 0], rtol=1e-6)
    np.testing.assert_allclose(distribution.entropy(), np.log(2), rtol=1e-6)
