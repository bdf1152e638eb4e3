"""Contract bridge, from the deal to the score."""

from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Int, PRNGKeyArray

from jaxrl.core import Box, Discrete, TurnBasedEnv
from jaxrl.core.checks import check_choice
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import jit
from jaxrl.envs.bridge import features, rules, scoring
from jaxrl.envs.bridge.arguments import as_seat, check_conditions
from jaxrl.envs.bridge.notation import HAND_SIZE, MAX_CALLS, NOBODY, NUM_ACTIONS, NUM_CARDS, OVER
from jaxrl.envs.bridge.observation import AUCTION_BITS, PLAY_BITS, observe_auction, observe_play
from jaxrl.envs.bridge.state import BridgeState, hand_words_of, new_state


class Bridge(TurnBasedEnv[BridgeState]):
    """One board of duplicate bridge for four players, as in OpenSpiel (Lanctot et al., 2019).

    `reset` deals it. The auction settles a contract, the cards are played, and the score follows
    the Laws of Duplicate Bridge:

        score = duplicate_score(level, strain, doubling, vulnerable, declarer's tricks)
        reward = score for declarer and dummy, and -score for the defenders

    - Observation: `{"auction": bool[480], "play": bool[2855]}`, for the current player.
    - Action: card `4 * rank + suit` (0 to 51), Pass (52), Double (53), Redouble (54), or a bid from
      1C (55) to 7NT (89). Declarer plays dummy's cards too.
    - Reward: `[4]`, at the end.
    - Ending: terminated after the last card or four opening passes. An illegal action forfeits the
      board: the game ends, `first_illegal` is set, and the offending side scores -7,600.

    Attributes:
        dealer: A seat from North (0) to West (3). None draws one for each board.
        vul_ns, vul_ew: Whether each side is vulnerable. None draws it for each board.
        observation: "features" is the smaller observation that `networks.BridgeNetwork` takes.
        reward: "imps" converts the score to IMPs, as against a board passed out.

    Examples:
        >>> import jax, jaxrl
        >>> from jaxrl.envs import bridge
        >>> env = jaxrl.make("bridge", dealer=0)
        >>> state = env.reset(jax.random.key(0))
        >>> for call in "1NT", "Pass", "Pass", "Pass":
        ...     state = env.step(state, bridge.action_id(call))
        >>> print(state.current_player, env.action_mask(state).sum())  # East leads one of 13 cards
        1 13
    """

    dealer: ArrayLike | None = None
    vul_ns: ArrayLike | None = None
    vul_ew: ArrayLike | None = None
    observation: Literal["original", "features"] = struct.field(False, default="original")
    reward: Literal["points", "imps"] = struct.field(False, default="points")

    @property
    def observation_space(self) -> dict[str, Box]:
        if self.observation == "features":
            return dict(features.SPACE)
        return {"auction": Box(0, 1, (AUCTION_BITS,), bool), "play": Box(0, 1, (PLAY_BITS,), bool)}

    @property
    def action_space(self) -> Discrete:
        return Discrete(NUM_ACTIONS)

    @property
    def max_steps(self) -> int:
        return MAX_CALLS + NUM_CARDS

    @property
    def num_players(self) -> int:
        return 4

    @property
    def teams(self) -> tuple[int, ...]:
        return (0, 1, 0, 1)

    @jit
    def action_mask(self, state: BridgeState) -> Bool[Array, "90"]:
        """The current player's legal actions. None is legal once the game is over."""
        return rules.legal_mask(state)

    def _reset(self, key: PRNGKeyArray) -> BridgeState:
        noise = jax.random.bits(key, (NUM_CARDS + 1,), jnp.uint32)
        lots, conditions = noise[:-1], noise[-1]
        # Each card draws a random number, and its place in the pack is the count of smaller ones.
        # On a CPU that is many times faster than a sort.
        earlier = np.tri(NUM_CARDS, k=-1, dtype=bool).T
        before = (lots[:, None] < lots) | ((lots[:, None] == lots) & earlier)
        return new_state(
            hand_words_of(before.sum(0, dtype=jnp.int32) // HAND_SIZE),
            conditions & 3 if self.dealer is None else self.dealer,
            conditions & 4 if self.vul_ns is None else self.vul_ns,
            conditions & 8 if self.vul_ew is None else self.vul_ew,
        )

    def _step(self, state: BridgeState, action: Array) -> BridgeState:
        legal = rules.is_legal(state, action.astype(jnp.int32)) & (action == action.astype(int))
        moved = rules.advance(state, action.astype(jnp.int32), legal)
        forfeit = scoring.WORST_SCORE * scoring.side_sign(state.turn)
        score = jnp.where(legal, scoring.score_ns(moved), forfeit)
        score = scoring.imps(score) if self.reward == "imps" else score
        place = (NUM_CARDS + state.step_count - 1).astype(jnp.int32)
        return moved.replace(
            reward=(score * scoring.SIDE_SIGNS).astype(float),
            terminated=moved.terminated | ~legal,
            phase=jnp.where(legal, moved.phase, OVER),
            current_player=jnp.where(legal, moved.current_player, NOBODY),
            first_illegal=jnp.where(legal, state.first_illegal, place),
        )

    def _observe_as(self, state: BridgeState, player: Int[Array, ""]) -> dict[str, Array]:
        seat = as_seat(player)
        if self.observation == "features":
            return features.observe_features(state, seat)
        return {"auction": observe_auction(state, seat), "play": observe_play(state, seat)}

    def _validate(self) -> None:
        check_choice("observation", self.observation, ("original", "features"))
        check_choice("reward", self.reward, ("points", "imps"))
        check_conditions(self.dealer, self.vul_ns, self.vul_ew)
        if any(np.ndim(getattr(self, name)) for name in ("dealer", "vul_ns", "vul_ew")):
            raise InputError("dealer, vul_ns and vul_ew take one value each; use jax.vmap for more")
