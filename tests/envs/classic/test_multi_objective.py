import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl.algorithms import pgmorl
from tests.algorithms.pgmorl.scripted import recorded
from tests.probes import DATA

KNOWN = recorded("known_fronts")


@pytest.mark.parametrize(
    ("name", "prefix"), [("mo-mountaincar", "car"), ("deep-sea-treasure", "sea")]
)
def test_matches_mo_gymnasium(name, prefix):
    rows, env = np.load(DATA / "pgmorl" / "mo_gymnasium.npz"), jaxrl.make(name)
    start = env.reset(jax.random.key(0))

    def step(seen, action):
        place = {"cell": seen} if prefix == "sea" else {"position": seen[0], "velocity": seen[1]}
        state = env.step(start.replace(**place), action)
        return {"after": env.observe(state), "reward": state.reward, "terminated": state.terminated}

    for field, values in jax.vmap(step)(rows[f"{prefix}_before"], rows[f"{prefix}_action"]).items():
        np.testing.assert_allclose(values, rows[f"{prefix}_{field}"], rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("name", ["lqg2", "lqg3"])
def test_the_optimal_gains_earn_the_known_returns(name):
    env, known = jaxrl.make(name), KNOWN[name]
    np.testing.assert_allclose(env.optimal_gains(known["weights"]), known["gains"], rtol=1e-12)
    np.testing.assert_allclose(env.optimal_returns(known["weights"]), known["returns"], atol=1e-5)

    def play(gains):
        policy = jax.tree_util.Partial(lambda gains, position, *_: -gains * position, gains)
        return jaxrl.evaluate(env, policy, jax.random.key(0), num_episodes=1)[0]

    np.testing.assert_allclose(
        jax.vmap(play)(jnp.array(known["gains"])), known["returns"], rtol=1e-5
    )


@pytest.mark.parametrize("name", ["lqg2", "lqg3", "deep-sea-treasure"])
def test_the_exact_hypervolumes(name):
    env, known = jaxrl.make(name), KNOWN[name.replace("-", "_")]
    assert env.reference_point.tolist() == known["reference"]
    volume = pgmorl.hypervolume(env.known_front(), env.reference_point)
    assert volume == pytest.approx(known["hypervolume"], rel=1e-3)


def test_every_treasure_is_where_it_should_be():
    env, known = jaxrl.make("deep-sea-treasure"), KNOWN["deep_sea_treasure"]
    for (row, column), returns in zip(known["cells"], known["returns"], strict=True):
        state, total = env.reset(jax.random.key(0)), 0
        for action in [3] * column + [1] * row:
            state = env.step(state, action)
            total += np.asarray(state.reward)
        assert state.terminated and total == pytest.approx(returns)
    np.testing.assert_array_equal(env.exact_front(), known["returns"])
