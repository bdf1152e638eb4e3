"""The bidding game: the auction alone, scored from the deal's double-dummy table."""

import importlib.resources
import itertools
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt32

from jaxrl.core import Box, Discrete, TurnBasedEnv
from jaxrl.core.checks import check_choice
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import jit
from jaxrl.envs.bridge import auctions, bits, rules, scoring
from jaxrl.envs.bridge.arguments import as_seat
from jaxrl.envs.bridge.deals import Deals, packed_hands
from jaxrl.envs.bridge.hand_evaluation import standard_numbers
from jaxrl.envs.bridge.notation import MAX_CALLS, NUM_CALLS, PASS
from jaxrl.envs.bridge.observation import AUCTION_BITS, contract_bits, observe_auction
from jaxrl.envs.bridge.par import par_score
from jaxrl.envs.bridge.state import BiddingState

HINDSIGHT_SIZE = 96

_SUIT_ORDERS = np.array([(*order, 4) for order in itertools.permutations(range(4))], np.int32)


class Board(struct.PyTreeNode):
    """A row of `Deals` as JAX arrays or, with a leading axis, many rows."""

    hand_words: UInt32[Array, "... 4 2"]
    tricks: Int[Array, "... 4 5"]
    dealer: Int[Array, "..."]
    vul_ns: Bool[Array, "..."]
    vul_ew: Bool[Array, "..."]

    @classmethod
    def of(cls, deals: Deals) -> "Board":
        """Raises `InputError` unless there are deals, and all have whole tables."""
        if not isinstance(deals, Deals):
            raise InputError(
                "deals must come from bridge.read_deals or bridge.Deals.from_arrays, not be a "
                f"{type(deals).__name__}"
            )
        if not len(deals):
            raise InputError("there are no deals")
        if not deals.solved.all():
            raise InputError(
                f"{(~deals.solved).sum():,} of the {len(deals):,} deals have no whole double-dummy "
                "table; add them with jaxrl bridge solve or bridge.solve_tables, or take "
                "deals[deals.solved]"
            )
        arrays = packed_hands(deals.holder), deals.tricks, deals.dealer, deals.vul_ns, deals.vul_ew
        return cls(*map(jnp.asarray, arrays))

    def start(self) -> BiddingState:
        """The state before the first call."""
        conditions = self.dealer, self.vul_ns, self.vul_ew
        state = auctions.opening(self.hand_words, *conditions)
        return state.replace(tricks=self.tricks, par=par_score(self.tricks, *conditions))


class Bidding(TurnBasedEnv[BiddingState]):
    """The auction of one bridge board, as in Pgx (Koyamada et al., 2023).

    No cards are played. The deal's table says how many tricks declarer takes double dummy, which
    means with perfect play and all cards in view:

        score = duplicate_score(level, strain, doubling, vulnerable, table[declarer, strain])
        reward = score for declarer's side, and -score for the other

    - Observation: `bool[480]`, the `auction` observation of `Bridge`, which is also Pgx's.
    - Action: Pass (0), Double (1), Redouble (2), or a bid from 1C (3) to 7NT (37), as in Pgx.
    - Reward: `[4]`, at the end.
    - Ending: terminated when the auction is. An illegal call forfeits the board: the game ends,
      `forfeited` is set, and the offending side scores -7,600.

    Build it with `jaxrl.make("bridge-bidding", deals=deals)`. Each deal needs a whole table. The
    default is `own_deals()`.

    Attributes:
        boards: Those from which `reset` draws.
        symmetries: Also draw the order of the suits, the dealer and the vulnerability, which makes
            384 boards of each. `jaxrl.make` turns this on for the default deals alone.
        reward: "imps" pays the IMPs against par.
        hindsight: Observe `{"auction": bool[480], "hindsight": float[96]}`. The second describes
            all four hands, the table and the auction, for a critic.

    Examples:
        >>> import jax, jaxrl
        >>> env = jaxrl.make("bridge-bidding")
        >>> state = env.reset(jax.random.key(0))
        >>> opener = state.current_player
        >>> for call in 37, 1, 0, 0, 0:  # 7NT is doubled
        ...     state = env.step(state, call)
        >>> print(state.terminated, state.reward[opener] < 0)
        True True
    """

    boards: Board
    symmetries: bool = struct.field(False, default=False)
    reward: Literal["points", "imps"] = struct.field(False, default="points")
    hindsight: bool = struct.field(False, default=False)

    @property
    def observation_space(self) -> Box | dict[str, Box]:
        auction = Box(0, 1, (AUCTION_BITS,), bool)
        if self.hindsight:
            return {"auction": auction, "hindsight": Box(-8, 8, (HINDSIGHT_SIZE,))}
        return auction

    @property
    def action_space(self) -> Discrete:
        return Discrete(NUM_CALLS)

    @property
    def max_steps(self) -> int:
        return MAX_CALLS

    @property
    def num_players(self) -> int:
        return 4

    @property
    def teams(self) -> tuple[int, ...]:
        return (0, 1, 0, 1)

    @jit
    def action_mask(self, state: BiddingState) -> Bool[Array, "38"]:
        """The current player's legal calls. None is legal once the auction is over."""
        return auctions.legal_calls(state)

    def _reset(self, key: PRNGKeyArray) -> BiddingState:
        row, conditions = jax.random.bits(key, (2,), jnp.uint32)
        board = jax.tree.map(lambda leaf: leaf[row % len(leaf)], self.boards)
        if not self.symmetries:
            return board.start()
        # The lowest four random bits give the dealer and vulnerability, and the rest the suits.
        order = jnp.asarray(_SUIT_ORDERS)[(conditions >> 4) % len(_SUIT_ORDERS)]
        suits = (board.hand_words >> bits.word(suit) for suit in order[:4])
        return Board(
            sum((suit & bits.EVERY_FOURTH) << place for place, suit in enumerate(suits)),  # type: ignore[arg-type]
            board.tricks[:, order],
            conditions & 3,
            (conditions & 4) != 0,
            (conditions & 8) != 0,
        ).start()

    def _step(self, state: BiddingState, action: Array) -> BiddingState:
        call = action.astype(jnp.int32)
        legal = rules.is_legal_call(state, call + PASS) & (action == call)
        moved = auctions.after_call(state, call, legal)
        forfeit = scoring.WORST_SCORE * scoring.side_sign(state.turn)
        score = jnp.where(legal, moved.terminated * double_dummy_score(moved), forfeit)
        paid = scoring.imps(score - state.par) if self.reward == "imps" else score
        over = moved.terminated | ~legal
        reward = (over * paid * scoring.SIDE_SIGNS).astype(float)
        score = score.astype(jnp.int32)
        return moved.replace(reward=reward, score=score, terminated=over, forfeited=~legal)

    def _observe_as(self, state: BiddingState, player: Int[Array, ""]) -> Any:
        seat = as_seat(player)
        auction = observe_auction(state, seat)
        if self.hindsight:
            return {"auction": auction, "hindsight": _hindsight(state, seat)}
        return auction

    def _validate(self) -> None:
        check_choice("reward", self.reward, ("points", "imps"))


def make_bidding(
    deals: Deals | None = None,
    symmetries: bool | None = None,
    reward: Literal["points", "imps"] = "points",
    hindsight: bool = False,
) -> Bidding:
    """The game over `deals`, by default `own_deals()`, for which alone `symmetries` default on."""
    symmetries = deals is None if symmetries is None else symmetries
    return Bidding(Board.of(own_deals() if deals is None else deals), symmetries, reward, hindsight)


def own_deals() -> Deals:
    """The 3,200 boards of `jaxrl bridge solve --num-deals 3200 --seed 2026`."""
    with (importlib.resources.files(__package__) / "data/deals.npz").open("rb") as file:
        return Deals.from_arrays(**np.load(file))


def double_dummy_score(state: BiddingState) -> Int[Array, ""]:
    """North-South's points if the auction ends as it stands."""
    final = scoring.contract(state)
    tricks = jnp.where(final.strain == np.arange(5), bits.of_seat(state.tricks, final.declarer), 0)
    return scoring.contract_score(state, tricks.sum())


def _hindsight(state: BiddingState, seat: Int[Array, ""]) -> Float[Array, "96"]:
    """All that a critic may know, with seats counted from `seat` and numbers scaled to about 1."""

    def from_seat(rows: Array) -> Array:
        return jnp.stack([bits.of_seat(rows, seat + step) for step in range(4)])

    # The scores against par of the contract as it stands, of it doubled, and of passing out.
    doubled = state.replace(doubling=jnp.maximum(state.doubling, 1))
    scores = jnp.stack([double_dummy_score(state), double_dummy_score(doubled), 0]) - state.par
    parts = [
        standard_numbers(from_seat(state.hand_words)).ravel(),
        (from_seat(state.tricks).ravel() - 6.5) / 3,
        scoring.imps(scores) * scoring.side_sign(seat) / 6,
        contract_bits(state, seat),
        state.passes == np.arange(1, 3),
        from_seat(bits.unpack(state.first_to_name[None], 20).reshape(5, 4).T).ravel(),
        from_seat(jnp.stack([state.vul_ns, state.vul_ew] * 2))[:2],
        state.num_calls > np.array([0, 3, 6, 9], np.int32),
    ]
    return jnp.concatenate(parts, dtype=float)
