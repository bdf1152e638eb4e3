"""Bridge: belief samples beside OpenSpiel, the auction step beside Pgx, and self-play."""

import contextlib
import io
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jaxrl
from experiments.benchmarks.floors import bytes_of
from experiments.benchmarks.timing import Case, Needs, Work, compiled
from jaxrl.analysis.bridge.imitation import Calls
from jaxrl.envs import bridge
from jaxrl.workflows.bridge import BidderConfig
from jaxrl.workflows.bridge.stages import Stages

KEY = jax.random.key(0)
PASS, DOUBLE, FIRST_BID = 52, 53, 55
BATCHES, LONGEST_AUCTION, AUCTION_STEPS, DATA_SET = 16, 40, 12, 65_536
SAMPLE = Needs(bytes=4 * (480 + 156 + 18 + 321) + 142)


def auctions(count: int) -> np.ndarray:
    """Random deals with finished auctions of 12 calls on average, padded as real files need."""
    random = np.random.default_rng(0)
    trajectories = np.full((count, 52 + LONGEST_AUCTION), -1, np.int8)
    for row in trajectories:
        calls = []
        for bid in np.sort(random.choice(25, random.integers(1, 9), replace=False)):
            calls += [PASS] * random.integers(3) + [FIRST_BID + bid]
            calls += [DOUBLE] * (random.random() < 0.1)
        row[: 55 + len(calls)] = [*random.permutation(52), *calls, *[PASS] * 3]
    return trajectories


def consumed(function: Callable[[Any, Any], tuple[Any, Any]], start: Any, inputs: Any) -> Any:
    """A scan whose every output counts as read, so that XLA can drop none of the work."""

    def step(carry: Any, given: Any) -> tuple[Any, None]:
        state, _ = jax.lax.optimization_barrier(carry)
        return function(state, given), None

    shapes = jax.eval_shape(function, start, jax.tree.map(lambda leaf: leaf[0], inputs))[1]
    return jax.lax.scan(step, (start, jax.tree.map(jnp.zeros_like, shapes)), inputs)[0]


def encoding(size: int) -> Work:
    def encode(_: None, trajectories: jax.Array) -> Any:
        return None, bridge.BeliefData.from_trajectories(trajectories).all_data()

    batches = jnp.asarray(auctions(BATCHES * size).reshape(BATCHES, size, -1))
    return compiled(
        lambda rows: consumed(encode, None, rows), batches, steps=BATCHES * size, needs=SAMPLE
    )


def batches(size: int) -> Work:
    def cycle(data: bridge.BeliefData) -> Any:
        return consumed(lambda cursor, _: data.next_batch(cursor, size)[::-1], 0, jnp.arange(count))

    count = DATA_SET // size
    data = bridge.BeliefData.from_trajectories(np.tile(auctions(DATA_SET // 16), (16, 1)))
    return compiled(cycle, data, steps=count * size, needs=SAMPLE)


def open_spiel_samples(trajectories: list[list[int]]) -> dict[str, np.ndarray]:
    """The same four arrays: OpenSpiel replays and observes, and NumPy labels the whole batch."""
    import pyspiel

    game = pyspiel.load_game("bridge(use_double_dummy_result=false)")
    seen, observers = np.empty((len(trajectories), 480), np.float32), []
    for row, actions in enumerate(trajectories):
        state = game.new_initial_state()
        for action in actions:
            state.apply_action(action)
        seen[row] = state.observation_tensor()[4:484]
        observers.append(state.current_player())
    holders = np.argsort([actions[:52] for actions in trajectories], axis=1) % 4
    others = (np.array(observers)[:, None] + [1, 2, 3]) % 4
    hands = (holders[:, None] == others[..., None]).astype(np.float32)
    rank, suit = np.divmod(np.arange(52), 4)
    numbers = hands @ np.c_[(rank - 8).clip(0), (rank - 10).clip(0), np.eye(4)[suit]]
    one_hot = np.zeros((len(hands), 3, 107), np.float32)
    np.put_along_axis(one_hot, numbers.astype(int) + np.array([0, 38, 51, 65, 79, 93]), 1, axis=2)
    arrays = {"s": seen, "belief": hands, "belief_he": numbers, "belief_he_one_hot": one_hot}
    return {name: array.reshape(len(hands), -1) for name, array in arrays.items()}


def open_spiel(size: int) -> Work:
    import pyspiel  # noqa: F401  (a missing peer must raise here)

    trajectories = [row[row >= 0].tolist() for row in auctions(size)]
    return Work(lambda: open_spiel_samples(trajectories), size)


def calls(num_envs: int) -> jax.Array:
    """`[steps, envs]`: rising bids with a pass after each, so that every step is live."""
    bids = np.sort(
        np.random.default_rng(0).random((35, num_envs)).argsort(0)[: AUCTION_STEPS // 2], 0
    )
    pairs = np.stack([FIRST_BID + bids, np.full_like(bids, PASS)], 1)
    return jnp.asarray(pairs.reshape(AUCTION_STEPS, num_envs))


def auction_steps(num_envs: int) -> Work:
    def play(env: bridge.Bridge, states: Any, actions: jax.Array) -> Any:
        def step(state: Any, action: jax.Array) -> Any:
            state = env.step(state, action)
            return state, (env.observe(state)["auction"], env.action_mask(state))

        return consumed(jax.vmap(step), states, actions)

    env = jaxrl.make("bridge")
    states = jax.vmap(env.reset)(jax.random.split(KEY, num_envs))
    needs = Needs(bytes=2 * bytes_of(env.reset, KEY) + 480 + 90)
    return compiled(play, env, states, calls(num_envs), steps=AUCTION_STEPS * num_envs, needs=needs)


def pgx_steps(num_envs: int) -> Work:
    """Pgx's state holds its observation and mask. Its table of tricks is a dummy, never read."""
    from pgx.bridge_bidding import BridgeBidding

    holders = np.random.default_rng(0).permuted(np.tile(np.arange(52) % 4, (16, 1)), axis=1)
    deals = holders.reshape(16, 4, 13) @ 4 ** np.arange(13)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        np.save(Path(folder) / "table.npy", np.stack([deals, 0 * deals]).astype(np.int32))
        env = BridgeBidding(str(Path(folder) / "table.npy"))

    def play(states: Any, actions: jax.Array) -> Any:
        return consumed(
            lambda state, action: (jax.vmap(env.step)(state, action), ()), states, actions
        )

    states = jax.jit(jax.vmap(env.init))(jax.random.split(KEY, num_envs))
    return compiled(play, states, calls(num_envs) - PASS, steps=AUCTION_STEPS * num_envs)


def self_play(num_envs: int) -> Work:
    """One update of `jaxrl bridge bidder`, with the rehearsal of recorded calls, in env steps."""
    config = BidderConfig()
    ppo = config.ppo.replace(num_envs=num_envs)
    env = jaxrl.make("bridge-bidding", reward="imps", hindsight=True)
    state = ppo.init(KEY, env, config.network.build())
    recorded = Calls.of(bridge.Boards.from_trajectories(auctions(2048)))
    (phase,) = Stages.of(config, ppo, env, (recorded, None), KEY).self_play
    steps = num_envs * ppo.num_steps
    return compiled(lambda step, *given: step(*given, 0), phase.step, state, env, steps=steps)


CASES = [
    Case("Bridge belief samples, encoded", 256, encoding, {"OpenSpiel": open_spiel}, unit="boards"),
    Case("Bridge belief batches", 256, batches, {"OpenSpiel": open_spiel}, unit="boards"),
    Case("Bridge auction step and observation", 1024, auction_steps, {"Pgx": pgx_steps}),
    Case("Bridge self-play bidding", 512, self_play, {}, max_rounds=5),
]
