import jax
import numpy as np
import pytest

import jaxrl
from jaxrl.envs import rice

KEY = jax.random.key(0)
THREE = rice.load_calibration("3-regions")
# The first region accepts 0.5, the second 0.2, and the third only its own, which does not count.
DECISIONS = np.array([[1, 1, 0], [1, 0, 0], [0, 0, 1]])


def club(**options):
    return jaxrl.make("rice", calibration=THREE, negotiation=rice.BasicClub(), **options)


def test_the_club_bounds_mitigation_and_tariffs_by_its_mask():
    env = club(observation="compact")
    action = env.action(savings=3, proposals=np.array([2, 5, 9]), decisions=DECISIONS)
    assert action.shape == (3, 9 + 1 + 3)
    proposed = env.step(env.reset(KEY), action)
    agreed = env.step(proposed, action)
    assert not np.any([proposed.min_mitigation, proposed.reward, agreed.reward])
    np.testing.assert_allclose(agreed.min_mitigation, [0.5, 0.2, 0])

    mask = np.asarray(env.action_mask(agreed))
    levels = mask[:, :90].reshape(3, 9, 10)
    least, most = levels.argmax(-1), 9 - levels[..., ::-1].argmax(-1)
    assert least[:, :6].tolist() == [[0, 5, 0, 0, 3, 5], [0, 2, 0, 0, 0, 2], [0, 0, 0, 0, 0, 0]]
    assert most[:, :6].tolist() == [[9, 9, 9, 0, 9, 9], [9, 9, 9, 0, 0, 9], [9, 9, 9, 0, 0, 0]]
    assert mask[:, 60:].all()

    seen = np.asarray(env.observe(agreed))
    np.testing.assert_allclose(seen[1, -8:], [0.2, 0.5, 0.2, 0.5, 0.9, 0.5, 0.2, 0], rtol=1e-6)
    assert seen.shape == env.observation_space.shape and abs(seen).max() < 2
    assert env.step(agreed, action).period == 1


def test_a_continuous_env_enforces_the_bounds_and_rewards_by_its_welfare_model():
    env = club(continuous=True, welfare=rice.TariffWelfare())
    talk = {"proposals": np.array([0.25, 0.55, 1]), "decisions": 0.3 + 0.4 * DECISIONS}
    trade = {"tariffs": 0.4, "export_limit": 0.1, "import_bids": 0.3}
    action = env.action(mitigation=np.array([0.1, 1, 0.07]), **talk, **trade)
    assert env.action_space.contains(action) and env.action_mask(env.reset(KEY)) is None
    state = env.reset(KEY)
    for _ in range(3):
        state = env.step(state, action)
    np.testing.assert_allclose(state.mitigation, [0.55, 1, 0.07], rtol=1e-6)
    np.testing.assert_allclose(state.tariffs, [[0, 0.4, 0.55], [0, 0, 0.4], [0, 0, 0]], rtol=1e-6)
    # Each region exports a tenth of its output, and tariffs are not yet in force.
    np.testing.assert_allclose(state.reward, 1.04 * np.asarray(state.utility), rtol=1e-6)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"moves": (rice.Move("vote"),)}, "num_stages must be a whole number of at least 1"),
        ({"moves": (rice.Move("savings"),), "num_stages": 1}, "a name that no other move or rate"),
        ({"bounds": lambda *_: {"tariff": (0, 1)}}, "each key of Mine.bounds must be one of"),
        ({"observe": lambda _, env, state: state.savings}, r"must give \[regions, features\]"),
    ],
)
def test_a_faulty_protocol_is_refused(body, message):
    with pytest.raises(ValueError, match=message):
        jaxrl.make("rice", calibration=THREE, negotiation=type("Mine", (rice.Protocol,), body)())


def test_a_misspelt_move_is_refused():
    with pytest.raises(TypeError, match=r"'proposal' is none of savings, .*proposals"):
        club().action(proposal=3)


@pytest.mark.parametrize("negotiation", [False, True])
def test_states_have_the_leaves_that_saved_runs_hold(negotiation):
    state = jax.eval_shape(jaxrl.make("rice", negotiation=negotiation).reset, KEY)
    names = {jax.tree_util.keystr(path)[1:] for path, _ in jax.tree.leaves_with_path(state)}
    saved = """reward terminated truncated step_count period temperature carbon_mass
        exogenous_forcing land_emissions capital labor productivity intensity balance savings
        mitigation export_limit tariffs imports production damages mitigation_cost abatement_cost
        gross_output investment capital_retention consumption utility social_welfare emissions
        min_mitigation"""
    assert names == set((saved + negotiation * " promises requests decisions").split())
