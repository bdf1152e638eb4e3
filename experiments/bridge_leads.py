"""Opening leads from a belief model, from uniformly sampled deals, and as made at the table.

    python experiments/bridge_leads.py RUN

RUN is a folder from `jaxrl bridge belief`. Each board is from another of its held-out deals. Every
lead is judged double dummy on the true deal. Needs the extra `dds`.
"""

import argparse
import contextlib
import functools

import jax
import numpy as np
from tqdm import tqdm

from jaxrl.analysis.estimates import estimate_mean
from jaxrl.envs import bridge
from jaxrl.runs import Run
from jaxrl.workflows.bridge import load_belief_model, recorded

METHODS = ("beliefs", "uniform deals", "as played", "random card")


def boards_with_leads(boards: bridge.Boards, count: int, seed: int) -> tuple:
    """`count` boards of different deals, and the card that was led on each."""
    later = boards.trajectories[:, 52:]
    is_card = (later >= 0) & (later < 52)
    random = np.random.default_rng(seed)
    rows = random.permutation(np.flatnonzero(is_card.any(1) & ~boards.illegal_play))
    rows = random.permutation(rows[np.unique(boards.deal_id[rows], return_index=True)[1]])[:count]
    return boards[rows], later[rows, is_card[rows].argmax(1)]


@functools.partial(jax.jit, static_argnames="num_deals")
def imagine(model, key, trajectory, conditions, num_deals):
    """The position before the lead, and deals drawn for it with the beliefs and without."""
    state = bridge.replay(bridge.drop_play(trajectory), *conditions)
    options = model.predict(state), None
    return state, [bridge.sample_deals(key, state, beliefs, num_deals) for beliefs in options]


def judge(state: bridge.BridgeState, samples: list, played: int) -> np.ndarray:
    """`[3, methods]`: tricks given away, whether the lead is a best one, whether it defeats."""
    contract = bridge.contract(state)
    solve = functools.partial(bridge.solve_leads, strain=contract.strain, leader=state.turn)
    (truth,) = solve(state.deal[None])
    totals = [solve(deals).sum(0) for deals in samples]
    # Each method is a set of equally good cards, over which the result is averaged.
    choices = [*(total == total.max() for total in totals), np.arange(52) == played, truth >= 0]
    results = np.stack([truth.max() - truth, truth == truth.max(), truth > 7 - int(contract.level)])
    return np.stack([results[:, cards].mean(1) for cards in choices], 1)


def report(results: np.ndarray) -> None:
    def cells(values: np.ndarray) -> str:
        estimates = map(estimate_mean, values.T)
        return "".join(f"{mean:+.3f} ± {high - mean:.3f}".rjust(18) for mean, _, high in estimates)

    headings = "".join(name.rjust(18) for name in ("tricks given away", "a best lead", "defeats"))
    print(f"{f'{len(results)} boards, 95% intervals':<30}{headings}")
    for index, name in enumerate(METHODS):
        print(f"{name:<30}{cells(results[..., index])}")
    for index, name in enumerate(METHODS[1:], start=1):
        print(f"{f'beliefs minus {name}':<30}{cells(results[..., 0] - results[..., index])}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run")
    parser.add_argument("--boards", type=int, default=300)
    parser.add_argument("--deals", type=int, default=20, help="drawn for each board and method")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    model = load_belief_model(options.run)
    test = recorded.load(Run(options.run)).test
    boards, leads = boards_with_leads(test, options.boards, options.seed)
    results = []
    with contextlib.suppress(KeyboardInterrupt):  # Ctrl-C reports the boards done so far
        for row, key in enumerate(
            tqdm(jax.random.split(jax.random.key(options.seed), len(boards)))
        ):
            conditions = boards.dealer[row], boards.vul_ns[row], boards.vul_ew[row]
            imagined = imagine(model, key, boards.trajectories[row], conditions, options.deals)
            results.append(judge(*imagined, leads[row]))
    if results:
        report(np.array(results))


if __name__ == "__main__":
    main()
