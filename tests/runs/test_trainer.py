"""The one trainer, with an env and a learner from outside the package."""

import dataclasses
import errno
import os
import signal
import subprocess
import sys
import time

import filelock
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl import cli
from jaxrl.algorithms.dqn import DQN
from jaxrl.algorithms.ppo import PPO, Policy
from jaxrl.networks import MLP
from jaxrl.runs import Run, chunks, on_metrics
from jaxrl.runs.folder import write_config
from jaxrl.runs.trainer import Trainer, Validation
from jaxrl.workflows import pgmorl
from tests import probes
from tests.runs import outside
from tests.runs.outside import Ascent, Room

ROOM = f"{outside.__file__}:Room"
slow = pytest.mark.slow


def train(out, env=None, learner=None, **settings):
    return jaxrl.train(env or Room(), learner or Ascent(), out=out, progress=False, **settings)


def interrupt_at(number):
    return on_metrics(
        lambda _, update, row: update == number and signal.raise_signal(signal.SIGINT)
    )


def table(run):
    return (run.path / "metrics.csv").read_bytes()


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return train(tmp_path_factory.mktemp("whole"))


def test_it_learns_and_loads(whole):
    policy = jaxrl.load_policy(whole, env=Room(), learner=Ascent())
    assert policy.setting == pytest.approx(22, abs=0.1)
    assert [row["env_steps"] for row in whole.metrics] == list(range(1, 41))
    assert whole.summary["mean_return"] > -0.02 and (whole.path / "learning.png").exists()


def test_it_stops_and_resumes_to_the_same_result_with_any_chunks(whole, tmp_path):
    with interrupt_at(7), pytest.raises(KeyboardInterrupt, match="go on with"):
        train(tmp_path)
    run = Run(tmp_path)
    assert len(run.metrics) == 7
    (tmp_path / "metrics.csv").write_bytes(b"\xef\xbb\xbf" + table(run))  # as Excel saves it
    with pytest.raises(jaxrl.InputError, match="an env of class Room, and a run folder holds no"):
        jaxrl.resume(run)
    with pytest.raises(jaxrl.InputError, match=r"another env: .*comfort"):
        jaxrl.resume(run, env=Room(comfort=20.0), learner=Ascent())
    with pytest.raises(jaxrl.InputError, match=r"another learner: .*rate"):
        jaxrl.resume(run, env=Room(), learner=Ascent(rate=0.2))
    assert table(jaxrl.resume(run, env=ROOM, learner=Ascent())) == table(whole)


def test_many_updates_share_one_wait_for_the_device(whole, tmp_path, monkeypatch):
    sizes, advance = [], chunks.Scanned.advance
    monkeypatch.setattr("jaxrl.runs.loop.CHUNK_SECONDS", 1e9)
    monkeypatch.setattr(chunks.Scanned, "advance", lambda *x: sizes.append(x[-1]) or advance(*x))
    assert table(train(tmp_path, checkpoint_seconds=1e9)) == table(whole)
    assert sizes == [1, 4, 16, 19]


def test_a_run_starts_from_anothers_policy(whole, tmp_path):
    further = train(tmp_path, init_from=whole.path)
    assert further.metrics[0]["episode_return"] == pytest.approx(whole.summary["mean_return"], 1e-3)


def test_a_learner_that_stands_still_is_warned_of(tmp_path):
    with pytest.warns(UserWarning, match="no better than random play.*never changed"):
        train(tmp_path, learner=Ascent(rate=0.0))


@pytest.mark.parametrize("scores", [(1.0, 3.0, 2.0), (1.0, 1.0, 1.0)])
def test_validation_keeps_the_best_policy_or_says_that_nothing_moved(scores, tmp_path, recwarn):
    seen, run = [], Run(tmp_path)

    def measure(policy, update):
        seen.append(float(policy.setting[0]))
        return {"score": scores[len(seen) - 1]}

    validation = Validation([2, 5, 9], measure, "score", keep_best=True)
    trainer = Trainer(
        Room(), Ascent(), None, jax.random.key(0), (), validation, labels={"score": np.nan}
    )
    write_config(run, "train", {})
    trainer.compile()
    trainer.train(run, checkpoint_seconds=60, progress=False)
    assert trainer.load_policy(run).setting == seen[np.argmax(scores)]
    assert any("stayed at 1" in str(x.message) for x in recwarn) == (len(set(scores)) == 1)


def test_a_file_system_without_locks_only_warns(whole, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(filelock.FileLock, "acquire", refuse)
    with pytest.warns(UserWarning, match="has no locks"):
        assert table(train(tmp_path)) == table(whole)


class Growing(Ascent):
    def step(self, state, env):
        return state._replace(policy=outside.Dial(jnp.zeros(2))), {}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learner": PPO}, "learner must be an instance"),
        ({"learner": Growing()}, r"policy.setting goes from float32\[1\] to float32\[2\]"),
        ({"learner": PPO(num_envs=10**12)}, "needs at least .* GB of memory"),
        ({"eval_episodes": 10**12}, "Choose a smaller eval_episodes"),
        ({"learner": DQN()}, "DQN needs one Discrete action"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(settings, message, tmp_path):
    with pytest.raises(jaxrl.InputError, match=message):
        train(tmp_path, **settings)
    assert not list(tmp_path.iterdir())


def test_a_bug_in_an_env_keeps_its_traceback(tmp_path):
    with pytest.raises(ValueError, match="warm"):
        cli.main(["ppo", "train", "--env", f"{outside.__file__}:Broken", "--out", str(tmp_path)])


def test_a_replaced_preset_brings_its_own_settings():
    pytest.importorskip("mujoco")
    quick = pgmorl.TrainConfig(env="mo-swimmer")
    assert dataclasses.replace(quick, preset="paper").algorithm.ppo.total_steps == 2_000_000
    mine = dataclasses.replace(quick, algorithm=quick.algorithm.replace(buffer_size=3))
    assert dataclasses.replace(mine, seed=1).algorithm.buffer_size == 3


def test_a_legacy_key_is_no_mask():
    policy = jax.eval_shape(lambda: Policy.create(jax.random.key(0), jaxrl.make("cartpole")))
    with pytest.raises(jaxrl.InputError, match="key"):
        policy.act(jnp.zeros(4), jax.random.PRNGKey(0))


@slow
def test_dqn_resumes_exactly_and_its_policy_fits_its_own_network_alone(tmp_path):
    env, dqn, network = probes.Guess(), DQN(total_steps=12_800, buffer_size=999), MLP((16,))
    expected = train(tmp_path / "whole", env, dqn, network=network)
    with interrupt_at(30), pytest.raises(KeyboardInterrupt):
        train(tmp_path / "cut", env, dqn, network=network)
    assert table(jaxrl.resume(tmp_path / "cut", env=env)) == table(expected)
    assert jax.vmap(jaxrl.load_policy(expected, env=env).act)(jnp.arange(3)).shape == (3,)
    with pytest.raises(jaxrl.InputError, match=r"another network: .*tanh.*relu"):
        jaxrl.load_policy(expected, MLP((16,), "relu"), env=env)


@slow
def test_the_hinted_command_resumes_a_users_env_and_init_from_trains_on(tmp_path, capsys):
    command = f"ppo train --env {ROOM} --total-steps 40960 --no-progress --out {tmp_path}/a"
    with interrupt_at(3):
        assert cli.main(command.split()) == 130
    hint = capsys.readouterr().err.partition("go on with: jaxrl ")[2].split()
    assert cli.main(hint[:2]) == 1 and " ".join(hint) in capsys.readouterr().err
    assert cli.main(hint) == 0
    further = f"ppo train --init-from {tmp_path}/a --env {ROOM} --out {tmp_path}/b"
    assert cli.main(further.split()) == 0
    first, second = ([x["episode_return"] for x in Run(tmp_path / n).metrics] for n in "ab")
    assert len(second) == 20 and first[0] < second[0] - 5 < second[-1] - 5


@slow
def test_a_front_starts_from_an_earlier_one(tmp_path):
    settings = pgmorl.preset("lqg2").replace(warmup_iterations=60)
    settings = settings.replace(ppo=settings.ppo.replace(total_steps=70 * 960))
    first = train(tmp_path / "a", "lqg2", settings)
    second = train(tmp_path / "b", "lqg2", settings, init_from=first.path)
    reached = first.summary["hypervolume"]
    assert first.metrics[0]["hypervolume"] < reached / 2 < second.metrics[0]["hypervolume"]


def launch(arguments, folder, **variables):
    command = [sys.executable, "-m", "jaxrl", *arguments.split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, cwd=folder, env=os.environ | variables, **pipes)


@slow
def test_a_second_ctrl_c_ends_an_endless_update(tmp_path):
    endless = "--num-envs 4096 --num-epochs 200 --num-minibatches 1 --hidden 999 999 --out run"
    process = launch(f"ppo train --env {ROOM} --num-steps 8 {endless}", tmp_path)
    try:
        while not (tmp_path / "run/checkpoint/0").exists():
            assert process.poll() is None
            time.sleep(0.2)
        for _ in range(2):
            time.sleep(1)
            process.send_signal(signal.SIGINT)
        assert b"stopped at once" in process.communicate(timeout=120)[0]
    finally:
        process.kill()
    assert process.returncode == 130


def write_log(folder):
    rows = (f"{np.sin(step / 9):.3f},{np.cos(step / 7):.3f}" for step in range(900))
    (folder / "log.csv").write_text("\n".join(["λ,b", *rows]), encoding="utf-8")


@slow
def test_a_run_is_saved_though_its_output_has_no_reader(tmp_path):
    write_log(tmp_path)
    command = "td nexting --data log.csv --timescales 2 --out run"
    with launch(command, tmp_path, PYTHONUNBUFFERED="1") as process:
        process.stdout.close()
    assert process.returncode == 0 and Run(tmp_path / "run").summary


@slow
def test_a_narrow_encoding_and_a_broken_cache_do_no_harm(tmp_path):
    write_log(tmp_path)
    cache = tmp_path / "cache"
    variables = {"PYTHONIOENCODING": "cp1252", "JAX_COMPILATION_CACHE_DIR": str(cache)}
    variables["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    for name in "ab":
        process = launch(
            f"td nexting --data log.csv --timescales 2 --out {name}", tmp_path, **variables
        )
        output = process.communicate()[0]
        assert process.returncode == 0 and b"cache" not in output, output
        entries = list(cache.iterdir())
        assert entries
        for entry in entries:
            entry.write_bytes(entry.read_bytes()[:20])
    assert table(Run(tmp_path / "a")) == table(Run(tmp_path / "b"))
