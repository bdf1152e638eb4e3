"""YAML files in qlib's layout."""

import json
import sys

import jax
import numpy as np
import pandas as pd
import pytest

import jaxrl
from jaxrl import InputError
from jaxrl.envs import saoe
from jaxrl.readers.saoe.qlib_config import read_config
from jaxrl.runs import Run
from jaxrl.workflows.saoe import load_qlib_policy
from tests.probes import DATA
from tests.workflows.saoe.test_commands import QLIB, jaxrl_saoe

pytestmark = pytest.mark.filterwarnings("ignore:the data has no earlier day")
WEIGHTS = DATA / "saoe/policy/ppo_gru_checkpoint.pth"
BACKTEST = f"""
order_file: {QLIB / "orders.csv"}
start_time: 9:30
end_time: 14:54
data_granularity: 5min
qlib: {{provider_uri_5min: {QLIB / "bin"}}}
exchange: {{deal_price: [$close, $close]}}
strategies:
  1day: {{class: TWAPStrategy, module_path: qlib.contrib.strategy.rule_strategy}}
  30min: {{class: TWAPStrategy}}
"""
TRAINING = f"""
simulator: {{data_granularity: 5, time_per_step: 30}}
action_interpreter: {{class: CategoricalActionInterpreter, kwargs: {{values: 4, max_step: 8}}}}
state_interpreter:
  class: FullHistoryStateInterpreter
  kwargs:
    max_step: 8
    processed_data_provider:
      class: PickleProcessedDataProvider
      kwargs: {{data_dir: {QLIB / "pickle_styled/processed"}}}
reward: {{class: PAPenaltyReward, kwargs: {{penalty: 4, scale: 0.01}}}}
data:
  source:
    order_dir: {QLIB / "pickle_styled/orders"}
    feature_root_dir: {QLIB / "pickle_styled"}
    default_start_time_index: 0
    default_end_time_index: 235
network: {{class: Recurrent, kwargs: {{hidden_dim: 16, output_dim: 8}}}}
policy: {{class: PPO, kwargs: {{lr: 1e-7, weight_file: {WEIGHTS}}}}}
trainer: {{max_epoch: 2, repeat_per_collect: 1, episode_per_collect: 8, batch_size: 64}}
"""


def saved(tmp_path, text):
    (path := tmp_path / "config.yml").write_text(text)
    return path


def test_a_backtests_file_gives_qlibs_result(tmp_path):
    assert jaxrl_saoe(f"backtest --qlib-config {saved(tmp_path, BACKTEST)} --out {tmp_path}/a") == 0
    expected = pd.read_csv(QLIB / "backtest_result.csv")
    found = pd.read_csv(tmp_path / "a/orders.csv").query("strategy == 'TWAP'")
    pd.testing.assert_frame_equal(found[list(expected)], expected, False, rtol=1e-6, atol=1e-3)


def test_limits_on_cash_and_volume_are_read(tmp_path):
    limits = {"all": ["cum", "0.2 * DayCumsum($volume, '9:30', '14:59')"]}
    text = BACKTEST.replace(
        "{deal", f"{{cash_limit: 1e6, volume_threshold: {json.dumps(limits)}, deal"
    )
    settings = read_config(saved(tmp_path, text)).settings
    assert (settings["cash"], settings["cumulative_threshold"]) == (1e6, 0.2)


def test_all_that_cannot_be_honoured_is_listed_and_nothing_is_imported(tmp_path):
    text = TRAINING.replace("class: Recurrent", "class: Zen, module_path: this")
    text = text.replace("lr:", "weight_decay: 0.1, lr:") + "extra: 1\n"
    with pytest.raises(InputError) as error:
        read_config(saved(tmp_path, text))
    named = {line.split(":")[0].strip() for line in str(error.value).splitlines()[1:]}
    assert named == {"network.class", "policy.kwargs.weight_decay", "extra"}
    assert "this" not in sys.modules


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*(no features|batch_size|no factor)")
def test_a_training_file_starts_from_qlibs_weights(tmp_path):
    out = tmp_path / "run"
    assert jaxrl_saoe(f"train --qlib-config {saved(tmp_path, TRAINING)} --out {out}") == 0
    assert len(Run(out).metrics) == 2
    env, policy = jaxrl.load_env(out), jaxrl.load_policy(out)
    assert env.reward == saoe.PAPenaltyReward(4.0, 0.01) and env.orders.end_tick.max() == 47
    pairs = (jax.tree.leaves(x.params) for x in (policy, load_qlib_policy(WEIGHTS, env)))
    assert 0 < max(np.abs(new - old).max() for new, old in zip(*pairs, strict=True)) < 1e-5


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*(no features|no factor)")
def test_weights_alone_give_the_network_and_the_action(tmp_path):
    files = f"--data {QLIB / 'pickle_styled'} --orders {QLIB / 'pickle_styled/orders'}"
    budget = "--num-envs 8 --total-steps 64 --learning-rate 1e-7"
    assert jaxrl_saoe(f"train --init-from {WEIGHTS} {files} {budget} --out {tmp_path}") == 0
    policies = jaxrl.load_policy(tmp_path), load_qlib_policy(WEIGHTS, jaxrl.load_env(tmp_path))
    # PopArt rescales the value head, whatever the learning rate.
    acting = (jax.tree.leaves([x.params["trunk"], x.params["action"]]) for x in policies)
    pairs = zip(*acting, strict=True)
    assert 0 < max(np.abs(new - old).max() for new, old in pairs) < 1e-5
