"""Whether drawn deals fit the auction, and how good the opening leads from them are.

    python experiments/bridge_leads.py RUN

RUN is a folder from `jaxrl bridge bidder FILES`. Each board is from another of its held-out deals.
Every lead is judged double dummy on the true deal. Needs the extra `dds`.
"""

import argparse
import contextlib
import functools
import tempfile
from pathlib import Path

import jax
import numpy as np
from tqdm import tqdm

import jaxrl
from jaxrl.analysis.bridge.inference import fit_deals, hand_numbers
from jaxrl.analysis.estimates import estimate_mean
from jaxrl.envs import bridge
from jaxrl.envs.bridge.auctions import recorded_calls
from jaxrl.runs import Run
from jaxrl.workflows.bridge import BeliefConfig, BeliefModel, belief, load_belief_model, recorded

METHODS = ("fitted deals", "as played", "random card", "beliefs", "uniform deals")
ONE_THREE_NO_TRUMP = [7, 0, 17, 0, 0, 0]

sample_deals = jax.jit(bridge.sample_deals, static_argnums=3)


def boards_with_leads(boards: bridge.Boards, count: int, seed: int) -> tuple:
    """`count` boards of different deals, and the card that was led on each."""
    later = boards.trajectories[:, 52:]
    is_card = (later >= 0) & (later < 52)
    random = np.random.default_rng(seed)
    rows = random.permutation(np.flatnonzero(is_card.any(1) & ~boards.illegal_play))
    rows = random.permutation(rows[np.unique(boards.deal_id[rows], return_index=True)[1]])[:count]
    return boards[rows], later[rows, is_card[rows].argmax(1)]


def before_the_lead(boards: bridge.Boards, row: int) -> bridge.BridgeState:
    conditions = boards.dealer[row], boards.vul_ns[row], boards.vul_ew[row]
    return bridge.replay(bridge.drop_play(boards.trajectories[row]), *conditions)


def learn_beliefs(boards: bridge.Boards) -> BeliefModel:
    """A default belief run on the bidder's own boards, so that it has seen no test deal either."""
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "boards.pbn"), Path(folder, "run")
        bridge.write_pbn(boards, path)
        belief(BeliefConfig(files=(path,), test_fraction=0.01, out=out, progress=False))
        return load_belief_model(out)


def compare_openers(bidder, boards: bridge.Boards, key: jax.Array) -> None:
    """The openers of 1NT-3NT, in the records and in 100 deals drawn for each board's leader."""
    calls = recorded_calls(boards.trajectories)
    rows = np.flatnonzero((calls[:, :6] == ONE_THREE_NO_TRUMP).all(1))
    true, drawn, sizes = [], [], []
    for row in rows:
        state, opener = before_the_lead(boards, row), boards.dealer[row]
        deals = fit_deals(jax.random.fold_in(key, row), state, bidder, 100)
        true.append(hand_numbers(np.asarray(state.deal)[None])[:, opener])
        drawn.append(hand_numbers(deals.holder)[:, opener])
        sizes.append(deals.effective_size)
    print(f"{len(rows)} boards of 1NT-3NT; mean effective sample size {np.mean(sizes):.0f} of 100")
    for name, numbers in (("recorded", true), ("drawn", drawn)):
        points, *lengths = np.concatenate(numbers).T
        print(
            f"{name}: {((points >= 14) & (points <= 17)).mean():.1%} with 14 to 17 points, a "
            f"deviation of {points.std():.1f}, {(np.min(lengths, 0) < 2).mean():.1%} with a "
            "singleton or void",
            flush=True,
        )


def judge(state: bridge.BridgeState, samples: list, played: int) -> np.ndarray:
    """`[3, methods]`: tricks given away, whether the lead is a best one, whether it defeats."""
    contract = bridge.contract(state)
    solve = functools.partial(bridge.solve_leads, strain=contract.strain, leader=state.turn)
    (truth,) = solve(state.deal[None])
    totals = [solve(deals).sum(0) for deals in samples]
    # Each method is a set of equally good cards, over which the result is averaged.
    fitted, *others = (total == total.max() for total in totals)
    choices = [fitted, np.arange(52) == played, truth >= 0, *others]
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
        print(f"{f'fitted minus {name}':<30}{cells(results[..., 0] - results[..., index])}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run")
    parser.add_argument("--boards", type=int, default=500)
    parser.add_argument("--deals", type=int, default=20, help="drawn for each board and method")
    parser.add_argument("--no-openers", action="store_true", help="only judge the leads")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    bidder, games = jaxrl.load_policy(options.run), recorded.load(Run(options.run))
    opener_key, lead_key = jax.random.split(jax.random.key(options.seed))
    if not options.no_openers:
        compare_openers(bidder, games.boards, opener_key)
    model = learn_beliefs(games.train)
    boards, leads = boards_with_leads(games.test, options.boards, options.seed)
    results = []
    with contextlib.suppress(KeyboardInterrupt):  # Ctrl-C reports the boards done so far
        for row, key in enumerate(tqdm(jax.random.split(lead_key, len(boards)))):
            state = before_the_lead(boards, row)
            samples = [fit_deals(key, state, bidder, options.deals).holder]
            for beliefs in (model.predict(state), None):
                samples.append(sample_deals(key, state, beliefs, options.deals))
            results.append(judge(state, samples, leads[row]))
    if results:
        report(np.array(results))


if __name__ == "__main__":
    main()
