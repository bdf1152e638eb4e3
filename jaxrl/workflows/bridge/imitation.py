"""Teaching a PPO policy the calls and cards of recorded boards, before it plays itself."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from jaxrl.algorithms.ascent import supervised
from jaxrl.algorithms.policy import add_axis, encode, forward
from jaxrl.algorithms.ppo import Policy, PPOState
from jaxrl.core.distributions import Distribution
from jaxrl.core.players import View
from jaxrl.core.pytree import select
from jaxrl.envs import bridge
from jaxrl.envs.bridge.notation import NUM_CARDS, PADDING, PASS

ACCURACIES = "call_accuracy", "card_accuracy"

_CALL_SHARE = 0.75  # of a batch: bidding has far more to learn than this network's card play
_TESTED_DECISIONS, _TESTED_AT_ONCE = 20_480, 2048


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


class Imitation(struct.PyTreeNode):
    """Steps on the likelihood of the recorded actions, as a phase of training."""

    decisions: Decisions
    key: PRNGKeyArray
    learning_rate: float
    total_steps: int
    batch_size: int = struct.field(pytree_node=False)

    def __call__(
        self, state: PPOState, env: bridge.Bridge, chunk: Array
    ) -> tuple[PPOState, dict[str, Array]]:
        """One chunk of steps, and its mean loss in nats."""
        calls, cards = self.decisions.calls, self.decisions.cards
        num_cards = int(self.batch_size * (1 - _CALL_SHARE)) if len(cards) else 0
        sources = (calls, self.batch_size - num_cards), (cards, num_cards)

        def loss(params: Any, key: PRNGKeyArray) -> Array:
            draws = zip(jax.random.split(key), sources, strict=True)
            places = jnp.concatenate([jax.random.choice(k, x, (n,)) for k, (x, n) in draws if n])
            policy = state.policy.replace(params=params)
            choice, action = _choices(policy, env, self.decisions, places)
            return -choice.log_prob(action).mean()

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


def agreement(policy: Policy, env: bridge.Bridge, decisions: Decisions) -> dict[str, float]:
    """How often the likeliest call, and card, is the recorded one; NaN where there are none."""
    shares = {}
    for name, places in zip(ACCURACIES, (decisions.calls, decisions.cards), strict=True):
        count = min(len(places), _TESTED_DECISIONS)
        spread = np.asarray(places)[np.linspace(0, len(places) - 1, count).astype(int)]
        batches = np.resize(spread, (-(-count // _TESTED_AT_ONCE), _TESTED_AT_ONCE, 2))
        hits = [_agrees(policy, env, decisions.replace(calls=None, cards=None), x) for x in batches]
        shares[name] = float(np.concatenate(hits)[:count].mean()) if count else np.nan
    return shares


@jax.jit
def _agrees(policy: Policy, env: bridge.Bridge, decisions: Decisions, places: Array) -> Array:
    choice, action = _choices(policy, env, decisions, places)
    return (choice.mode() == action).ravel()


def _choices(
    policy: Policy, env: bridge.Bridge, decisions: Decisions, places: Int[Array, "rows 2"]
) -> tuple[Distribution, Int[Array, "1 rows 1"]]:
    """The policy's distribution before each decision, and the action that was recorded."""
    rows, indices = places.T
    actions = decisions.trajectories[rows]
    before = jnp.where(np.arange(actions.shape[1]) < indices[:, None], actions, PADDING)
    conditions = decisions.dealer[rows], decisions.vul_ns[rows], decisions.vul_ew[rows]
    view = View.of(env, jax.vmap(bridge.replay)(before, *conditions))
    choice, _, _ = forward(policy, encode(policy, add_axis(view)), None)
    return choice, decisions.trajectories[rows, indices].astype(int)[None, :, None]
