"""pyqlib's side of the execution benchmarks. It answers each line with a rate per CPU second."""

import contextlib
import functools
import importlib.util
import itertools
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

DATES = pd.bdate_range("2024-01-01", periods=40)
FEATURES = ["$high", "$low", "$open", "$close", "$volume"]


def write_market(folder: Path) -> None:
    random = np.random.default_rng(0)
    times = pd.DatetimeIndex(
        np.concatenate(
            [pd.date_range(f"{date:%F} 10:00", periods=48, freq="5min") for date in DATES]
        )
    )
    index = pd.MultiIndex.from_arrays(
        [["A"] * len(times), times, times.normalize()], names=["instrument", "datetime", "date"]
    )
    price = 50 * np.exp(np.cumsum(random.normal(0, 0.003, len(times))))
    names = [*FEATURES, *(f"{name}_1" for name in FEATURES)]
    frames = {
        "backtest": pd.DataFrame({"$close0": price, "$volume0": 1e5}, index),
        "processed": pd.DataFrame(random.normal(size=(len(times), 10)), index, names),
    }
    for name, frame in frames.items():
        (folder / name).mkdir()
        frame.to_pickle(folder / name / "A.pkl")


def jobs(folder: Path, episodes: int) -> dict[str, Callable[[bool], int]]:
    """Functions that work, or just warm up, and return their number of env steps."""
    import torch
    from qlib.backtest.decision import Order, OrderDir
    from qlib.rl import order_execution as qlib
    from qlib.rl.data.pickle_styled import PickleProcessedDataProvider
    from qlib.rl.trainer import train

    torch.set_num_threads(1)
    torch.manual_seed(0)
    orders = [
        Order(
            "A",
            1e5,
            OrderDir(number % 2),
            date + pd.Timedelta("10h"),
            date + pd.Timedelta("13h55min"),
        )
        for number, date in enumerate(DATES)
    ]
    start = functools.partial(
        qlib.SingleAssetOrderExecutionSimple, data_dir=folder, data_granularity=5
    )
    counter = itertools.count()

    class Reward(qlib.PAPenaltyReward):
        def reward(self, state):
            next(counter)
            return super().reward(state)

        def log(self, *_):
            pass

    def steps_in(work: Callable[[], object]) -> int:
        before = next(counter)
        work()
        return next(counter) - before - 1

    def step(_: bool) -> None:
        reward = Reward(4.0, 0.01)
        for order in orders[:10]:
            simulator = start(order)
            while not simulator.done():
                simulator.step(simulator.position / (8 - simulator.cur_step))
                reward(simulator.get_state())

    def ppo(warm_up: bool) -> None:
        provider = PickleProcessedDataProvider(folder / "processed")
        seen = qlib.FullHistoryStateInterpreter(8, 48, 5, provider)
        actions = qlib.CategoricalActionInterpreter(4, 8)
        network = qlib.Recurrent(seen.observation_space)
        policy = qlib.PPO(network, seen.observation_space, actions.action_space, 1e-4)
        updates = {"batch_size": 1024, "repeat": 1 if warm_up else 25}
        train(
            start,
            seen,
            actions,
            orders,
            policy,
            Reward(4.0, 0.01),
            {"episode_per_iter": 64 if warm_up else episodes, "update_kwargs": updates},
            {"max_iters": 1, "finite_env_type": "dummy", "concurrency": 32},
        )

    return {
        name: lambda warm_up, job=job: steps_in(lambda: job(warm_up))
        for name, job in (("step", step), ("ppo", ppo))
    }


def main() -> None:
    if importlib.util.find_spec("qlib") is None:
        return
    warnings.simplefilter("ignore")
    answers = sys.stdout
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        write_market(Path(folder))
        job = jobs(Path(folder), int(sys.argv[2]))[sys.argv[1]]
        print("ready", file=answers, flush=True)
        for number, _ in enumerate(sys.stdin):
            started = time.process_time()
            steps = job(number == 0)
            print(steps / (time.process_time() - started), file=answers, flush=True)


if __name__ == "__main__":
    main()
