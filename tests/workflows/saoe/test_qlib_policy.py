"""qlib's weight files, against the outputs and rollouts recorded from them."""

import json
import pickle
import shutil
import zipfile

import chex
import jax
import numpy as np
import pytest

import jaxrl
from jaxrl.core.players import View
from jaxrl.envs import saoe
from jaxrl.workflows.saoe import load_qlib_policy
from tests.probes import DATA

POLICIES, PICKLES = DATA / "saoe" / "policy", DATA / "saoe" / "qlib" / "pickle_styled"
RECORDED = dict(np.load(POLICIES / "policy_io.npz"))
OBSERVATIONS = {name[4:]: value for name, value in RECORDED.items() if name.startswith("obs_")}


@pytest.fixture(scope="module")
def env():
    with pytest.warns(UserWarning, match="48 bars with no features"):
        market = saoe.load_bars(PICKLES)
    return jaxrl.make(
        "saoe",
        market=market,
        ticks_per_step=6,
        action=saoe.Categorical(4, 8),
        observation=saoe.FullHistory(8),
        reward=saoe.PAPenaltyReward(4.0, 0.01),
        orders=saoe.load_orders(PICKLES / "orders", market, window=("09:30", "14:55")),
    )


@jax.jit
def outputs(policy):
    """Features, logits and values for the recorded observations, each seen with no memory."""
    seen = jax.tree.map(lambda leaf: leaf[None, :, None], OBSERVATIONS)
    no = np.zeros((1, 56), bool)
    view = View(seen, None, ~no[..., None], no, no)
    (logits, value, _), kept = policy.network.apply(
        {"params": policy.params}, view, policy.initial_memory(56), capture_intermediates=True
    )
    feature = kept["intermediates"]["trunk"]["__call__"][0][0]
    return feature[0, :, 0], logits[0, :, 0], value[0, :, 0, 0]


@pytest.mark.parametrize("name", ["gru", "lstm2", "rnn"])
def test_recorded_outputs(env, name):
    feature, logits, value = outputs(load_qlib_policy(POLICIES / f"ppo_{name}_state_dict.pth", env))
    for found, key in ((feature, "feature"), (logits, "logits"), (value, "value")):
        np.testing.assert_allclose(found, RECORDED[f"{name}_{key}"], 2e-6, 2e-6)
    assert np.argmax(logits, -1).tolist() == RECORDED[f"{name}_action"].tolist()


def test_recorded_dqn_outputs(env):
    _, logits, _ = outputs(load_qlib_policy(POLICIES / "dqn_gru_state_dict.pth", env))
    np.testing.assert_allclose(jax.nn.softmax(logits), RECORDED["dqn_q"], atol=2e-6)


def test_both_layouts_hold_the_same_weights(env):
    bare, checkpoint = (
        load_qlib_policy(POLICIES / f"ppo_gru_{n}.pth", env) for n in ("state_dict", "checkpoint")
    )
    chex.assert_trees_all_equal(bare, checkpoint)


def test_recorded_observations(env):
    orders, order_before = jax.device_get(env.orders), None
    for row, (order, action) in enumerate(
        zip(RECORDED["order_index"], RECORDED["action_taken"], strict=True)
    ):
        if order != order_before:
            state, order_before = env.start(orders[order]), order
        for name, found in env.observe(state).items():
            np.testing.assert_allclose(found, OBSERVATIONS[name][row], 1e-6, err_msg=name)
        state = env.step(state, action)


def test_greedy_rollouts(env):
    policy = load_qlib_policy(POLICIES / "ppo_gru_checkpoint.pth", env)
    start = jax.vmap(env.start)(env.orders)
    played = jax.device_get(jaxrl.rollout(env, policy, jax.random.key(0), state=start))
    final = jax.device_get(jax.vmap(env.metrics)(played.final_state))
    for order, case in enumerate(json.loads((POLICIES / "greedy_rollouts.json").read_text())):
        live = played.active[:, order, 0]
        assert played.action[live, order, 0].tolist() == case["actions"]
        np.testing.assert_allclose(played.state.reward[live, order], case["rewards"], atol=1e-5)
        np.testing.assert_allclose(played.state.position[live, order], case["positions"], 1e-6)
        assert final.pa[order] == pytest.approx(case["final_pa"], abs=1e-3)
        assert final.ffr[order] == pytest.approx(case["final_ffr"])


def test_an_env_that_does_not_fit_is_refused(env):
    path = POLICIES / "ppo_gru_state_dict.pth"
    with pytest.raises(ValueError, match="5 features and has 5 actions"):
        load_qlib_policy(path, env.replace(action=saoe.Categorical(2)))
    with pytest.raises(ValueError, match=r"saoe\.FullHistory"):
        load_qlib_policy(path, env.replace(observation=saoe.Compact()))


def test_a_weight_file_is_never_run_and_damage_is_named(env, tmp_path):
    class Touch:
        def __reduce__(self):
            return shutil.copy, (__file__, tmp_path / "ran")

    def load(member, content):
        with (
            zipfile.ZipFile(POLICIES / "ppo_gru_state_dict.pth") as source,
            zipfile.ZipFile(tmp_path / "a.pth", "w") as target,
        ):
            for name in source.namelist():
                target.writestr(name, content if name.endswith(member) else source.read(name))
        load_qlib_policy(tmp_path / "a.pth", env)

    for member, content, message in (
        ("data.pkl", pickle.dumps(Touch()), "holds shutil.copy in place of a state dict"),
        ("data.pkl", pickle.dumps({"actor.bias": Touch()}), "actor.bias is not a tensor"),
        ("data.pkl", pickle.dumps({}), "not a policy with qlib's Recurrent network"),
        ("data.pkl", b"\x80", "not a readable pickle"),
        ("data/0", b"1234", "is damaged"),
    ):
        with pytest.raises(ValueError, match=message):
            load(member, content)
    assert not (tmp_path / "ran").exists()
    with pytest.raises(ValueError, match="not a zip"):
        load_qlib_policy(__file__, env)
