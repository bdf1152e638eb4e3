"""Teaching a PPO policy the calls and cards of recorded boards, and holding it to them later."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Int, PRNGKeyArray, UInt32

from jaxrl.algorithms.ascent import supervised
from jaxrl.algorithms.policy import add_axis, encode, forward
from jaxrl.algorithms.ppo import PPO, Policy, PPOInfo, PPOState
from jaxrl.analysis.bridge.bidders import call_distribution
from jaxrl.core import Env
from jaxrl.core.distributions import Distribution
from jaxrl.core.players import View
from jaxrl.core.pytree import select
from jaxrl.envs import bridge
from jaxrl.envs.bridge import auctions, bits
from jaxrl.envs.bridge.notation import NUM_CALLS, NUM_CARDS, PADDING, PASS
from jaxrl.envs.bridge.observation import AUCTION_BITS, observation_words
from jaxrl.envs.bridge.trajectories import dealt_hands

ACCURACIES = "call_accuracy", "card_accuracy"

_CALL_SHARE = 0.75  # of a batch: bidding has far more to learn than this network's card play
_TESTED_DECISIONS, _TESTED_AT_ONCE = 20_480, 2048
_BOARDS_AT_ONCE = 2048


class Decisions(struct.PyTreeNode):
    """Recorded boards. `calls` and `cards` list their decisions, as a row and an index in it."""

    trajectories: Int[Array, "boards length"]
    dealer: Int[Array, " boards"]
    vul_ns: Bool[Array, " boards"]
    vul_ew: Bool[Array, " boards"]
    calls: Int[Array, "calls 2"]
    cards: Int[Array, "cards 2"]

    @classmethod
    def of(cls, boards: bridge.Boards) -> "Decisions":
        actions = boards.trajectories
        is_card = (np.arange(actions.shape[1]) >= NUM_CARDS) & (actions >= 0) & (actions < PASS)
        # Play that ends in an illegal card may have been misrecorded from its start.
        places = (
            np.argwhere(x) for x in (actions >= PASS, is_card & ~boards.illegal_play[:, None])
        )
        arrays = (actions, boards.dealer, boards.vul_ns, boards.vul_ew)
        return cls(*map(jnp.asarray, arrays), *(jnp.asarray(x, jnp.int32) for x in places))

    @property
    def places(self) -> tuple[Array, ...]:
        """For each of `ACCURACIES`, its decisions as `choices` takes them."""
        return self.calls, self.cards

    def draw(self, key: PRNGKeyArray, size: int) -> Int[Array, "size 2"]:
        num_cards = int(size * (1 - _CALL_SHARE)) if len(self.cards) else 0
        draws = zip(jax.random.split(key), self.places, (size - num_cards, num_cards), strict=True)
        return jnp.concatenate([jax.random.choice(k, x, (n,)) for k, x, n in draws if n])

    def choices(self, policy: Policy, env: Env, places: Array) -> tuple[Distribution, Array]:
        """The policy's distribution before each decision, and the action that was recorded."""
        rows, indices = places.T
        actions = self.trajectories[rows]
        before = jnp.where(np.arange(actions.shape[1]) < indices[:, None], actions, PADDING)
        conditions = self.dealer[rows], self.vul_ns[rows], self.vul_ew[rows]
        view = View.of(env, jax.vmap(bridge.replay)(before, *conditions))
        choice, _, _ = forward(policy, encode(policy, add_axis(view)), None)
        return choice, self.trajectories[rows, indices].astype(int)[None, :, None]


class Calls(struct.PyTreeNode):
    """Like `Decisions`, for the bidding game. It keeps each observation and mask as bits."""

    observation_words: UInt32[Array, "calls 15"]
    mask_words: UInt32[Array, "calls 2"]
    call: Int[Array, " calls"]

    @classmethod
    def of(cls, boards: bridge.Boards) -> "Calls":
        calls, parts = auctions.recorded_calls(boards.trajectories), []
        columns = boards.trajectories[:, :NUM_CARDS], boards.dealer, boards.vul_ns, boards.vul_ew
        size = min(len(boards), _BOARDS_AT_ONCE)
        for start in range(0, len(boards), size):
            rows = np.arange(start, start + size)  # one shape, so one compilation
            batch = [column.take(rows, 0, mode="clip") for column in (calls, *columns)]
            real = (batch[0] >= 0) & (rows < len(boards))[:, None]
            parts.append([np.asarray(x)[real] for x in (*_packed_views(*batch), batch[0])])
        return cls(*(jnp.asarray(np.concatenate(x)) for x in zip(*parts, strict=True)))

    @property
    def places(self) -> tuple[Any, ...]:
        return (np.arange(len(self.call)),)

    def draw(self, key: PRNGKeyArray, size: int) -> Int[Array, " size"]:
        return jax.random.randint(key, (size,), 0, len(self.call))

    def choices(self, policy: Policy, env: Env, places: Array) -> tuple[Distribution, Array]:
        observation = bits.unpack(self.observation_words[places], AUCTION_BITS)
        mask = bits.unpack(self.mask_words[places], NUM_CALLS)
        return call_distribution(policy, observation, mask), self.call[places][None, :, None]


class Imitation(struct.PyTreeNode):
    """Steps on the likelihood of the recorded actions, as a phase of training."""

    decisions: Decisions | Calls
    key: PRNGKeyArray
    learning_rate: float
    total_steps: int
    batch_size: int = struct.field(pytree_node=False)

    def __call__(self, state: PPOState, env: Env, chunk: Array) -> tuple[PPOState, dict[str, Any]]:
        """One chunk of steps, and its mean loss in nats."""

        def loss(params: Any, key: PRNGKeyArray) -> Array:
            policy = state.policy.replace(params=params)
            return _imitation_loss(policy, env, self.decisions, key, self.batch_size)

        # PPO's optimiser is borrowed, and handed back fresh after the last chunk.
        params, optimizer_state, mean_loss = supervised.descend(
            loss,
            state.policy.params,
            state.optimizer_state,
            state.optimizer,
            self.key,
            learning_rate=self.learning_rate,
            chunk=chunk,
            total_steps=self.total_steps,
        )
        is_last = jnp.equal(chunk + 1, supervised.count_chunks(self.total_steps))
        optimizer_state = select(is_last, state.optimizer(0.0).init(params), optimizer_state)
        policy = state.policy.replace(params=params)
        state = state.replace(policy=policy, optimizer_state=optimizer_state)
        return state, {"imitation_loss": mean_loss}


class Rehearsal(struct.PyTreeNode):
    """PPO's updates as a phase, with `weight` times the imitation's loss in every minibatch."""

    ppo: PPO
    decisions: Decisions | Calls
    weight: float
    batch_size: int = struct.field(pytree_node=False)

    def __call__(self, state: PPOState, env: Env, _: Array) -> tuple[PPOState, PPOInfo]:
        penalty = jax.tree_util.Partial(Rehearsal._penalty, self, env)
        return self.ppo.update(*self.ppo.collect(state, env), penalty=penalty)

    def _penalty(self, env: Env, policy: Policy, key: PRNGKeyArray) -> Array:
        return self.weight * _imitation_loss(policy, env, self.decisions, key, self.batch_size)


def agreement(policy: Policy, env: Env, decisions: Decisions | Calls) -> dict[str, float]:
    """How often the likeliest call, and card, is the recorded one; NaN where there are none."""
    shares = {}
    for name, places in zip(ACCURACIES, decisions.places, strict=False):
        count = min(len(places), _TESTED_DECISIONS)
        spread = np.asarray(places)[np.linspace(0, len(places) - 1, count).astype(int)]
        shape = -(-count // _TESTED_AT_ONCE), _TESTED_AT_ONCE, *places.shape[1:]
        hits = [_agrees(policy, env, decisions, batch) for batch in np.resize(spread, shape)]
        shares[name] = float(np.concatenate(hits)[:count].mean()) if count else np.nan
    return shares


def _imitation_loss(
    policy: Policy, env: Env, decisions: Decisions | Calls, key: PRNGKeyArray, size: int
) -> Array:
    choice, action = decisions.choices(policy, env, decisions.draw(key, size))
    return -choice.log_prob(action).mean()


@jax.jit
def _agrees(policy: Policy, env: Env, decisions: Decisions | Calls, places: Array) -> Array:
    choice, action = decisions.choices(policy, env, places)
    return (choice.mode() == action).ravel()


@jax.jit
@jax.vmap
def _packed_views(calls: Array, deal: Array, *conditions: Array) -> tuple[Array, Array]:
    """The observation and the mask before each call of a board, as bits."""

    @jax.vmap
    def packed(state: bridge.BiddingState) -> tuple[Array, Array]:
        hand, legal = bits.of_seat(state.hand_words, state.turn), auctions.legal_calls(state)
        words = observation_words(state.auction_words, hand, state.vul_ns, state.vul_ew, state.turn)
        return words, bits.pack_cards(jnp.pad(legal, (0, NUM_CARDS - NUM_CALLS)))

    return packed(auctions.follow(auctions.opening(dealt_hands(deal), *conditions), calls)[1])
