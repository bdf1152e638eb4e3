"""A data set for learning the hidden hands, held on the device."""

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Int, PRNGKeyArray

from jaxrl.core.checks import check_count, check_number
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import is_traced
from jaxrl.envs.bridge import belief_encoding as encoding
from jaxrl.envs.bridge.arguments import as_actions, check_conditions, check_seats, per_row
from jaxrl.envs.bridge.belief_encoding import Auctions, PackedSamples
from jaxrl.envs.bridge.boards import Boards, deal_ids, held_out_deals
from jaxrl.envs.bridge.notation import NUM_CARDS, PADDING, PASS
from jaxrl.envs.bridge.trajectories import check_trajectories, dealt_hands

Batch = dict[str, Array]

_ROWS_AT_ONCE = 4096


class BeliefData(struct.PyTreeNode):
    """One sample for each board: what a player sees of the auction, and the three other hands.

    A batch has these arrays, each with a row per sample. The labels describe the observer's
    left-hand opponent, partner and right-hand opponent, in that order.

    - `s`, `[480]`: the env's auction observation. It holds no label.
    - `belief`, `[156]`: 52 bits for each hand.
    - `belief_he`, `[18]`: for each hand its points, controls, and lengths from clubs to spades.
    - `belief_he_one_hot`, `[321]`: those numbers one-hot, in widths 38, 13, 14, 14, 14 and 14.

    `data[rows]` takes a slice, indices or a mask.

    Attributes:
        observer: `[samples]`, whose view each sample is.
    """

    observer: Int[Array, " samples"]
    _auctions: Auctions
    _packed: PackedSamples

    @classmethod
    def from_trajectories(
        cls,
        trajectories: ArrayLike | Sequence[Sequence[int]],
        dealer: ArrayLike = 0,
        vul_ns: ArrayLike = False,
        vul_ew: ArrayLike = False,
        observer: ArrayLike | None = None,
    ) -> "BeliefData":
        """Samples after the last call of each trajectory. Any play is left out.

        Raises `InputError`, naming the row, for an illegal action, an unfinished deal, or a
        passed-out board without an `observer`. Under `jit` nothing is checked.

        Args:
            trajectories: `[boards, length]`, padded with -1, or lists of any lengths.
            dealer, vul_ns, vul_ew: One value for all boards, or one for each.
            observer: Likewise. By default the opening leader or, in an unfinished auction, the
                seat about to call.
        """
        actions = as_actions("trajectories", trajectories, 2)
        check_count("the number of trajectories", len(actions))
        check_conditions(dealer, vul_ns, vul_ew)
        check_seats("observer", observer)
        conditions = (
            per_row("dealer", dealer, len(actions), np.int8),
            per_row("vul_ns", vul_ns, len(actions), bool),
            per_row("vul_ew", vul_ew, len(actions), bool),
        )
        if not is_traced((actions, dealer)):
            check_trajectories(actions, conditions[0])
            longest = (actions[:, NUM_CARDS:].max(0) >= PASS).sum()
            actions = actions[:, : NUM_CARDS + longest].astype(np.int8, copy=False)
            if observer is None:
                _refuse_passed_out(actions[:, NUM_CARDS:])
        return _view(_auctions_of(actions, *conditions), None, observer)

    @classmethod
    def from_boards(cls, boards: Boards) -> "BeliefData":
        """The opening leader's samples. It warns of passed-out boards, which it leaves out."""
        if (passed_out := boards.passed_out).any():
            message = f"left out {passed_out.sum()} passed-out boards, which have no opening leader"
            warnings.warn(message, stacklevel=2)
            boards = boards[~passed_out]
        return cls.from_trajectories(
            boards.trajectories, boards.dealer, boards.vul_ns, boards.vul_ew
        )

    def __len__(self) -> int:
        return len(self.observer)

    def __getitem__(self, rows: Any) -> "BeliefData":
        if not is_traced(rows):
            rows = np.arange(len(self))[rows]  # JAX would clamp an index that is out of range
        return _take(self, jnp.atleast_1d(rows))

    @property
    def num_calls(self) -> Int[Array, " samples"]:
        """How many calls each sample has seen."""
        return encoding.count_calls(self._auctions)

    def all_data(self, dtype: DTypeLike = float) -> Batch:
        """Every sample in order. Each takes 3,900 bytes in float32, and 975 in uint8."""
        return _unpack(self._packed, dtype)

    def next_batch(
        self, cursor: ArrayLike, batch_size: int, dtype: DTypeLike = float
    ) -> tuple[Batch, Int[Array, ""]]:
        """The samples from `cursor` on, wrapping round at the end, and the next cursor.

        Start at 0. `batch_size` is static, and may exceed the number of samples.
        """
        check_count("batch_size", batch_size)
        check_count("the number of samples", len(self))
        return _next_batch(self._packed, cursor, batch_size, dtype)

    def at(
        self, num_calls: ArrayLike | None = None, observer: ArrayLike | None = None
    ) -> "BeliefData":
        """The same boards, cut after at most `num_calls` calls and seen by `observer`.

        Each is one value for all samples or one for each. By default no call is cut, and the
        observer is the seat to act. This jits, so a training step can draw both at random.
        """
        check_seats("observer", observer)
        if num_calls is not None:
            check_number("num_calls", num_calls)
            num_calls = per_row("num_calls", num_calls, len(self), np.int32)
        return _view(self._auctions, num_calls, observer)

    def shuffle(self, key: PRNGKeyArray) -> "BeliefData":
        """The same samples in a random order."""
        return self[jax.random.permutation(key, len(self))]

    def split(
        self, key: PRNGKeyArray, test_fraction: float = 0.1
    ) -> tuple["BeliefData", "BeliefData"]:
        """Training and test data that share no deal, even rotated. This runs on the host.

        `test_fraction` is a share of the distinct deals. Both parts keep their order.
        """
        ids = deal_ids(np.asarray(self._auctions.hand_words))
        held_out = held_out_deals(ids, key, test_fraction)
        return self[~held_out], self[held_out]


def _refuse_passed_out(calls: np.ndarray) -> None:
    (rows,) = np.nonzero((calls[:, :4] == PASS).sum(1) == 4)
    if rows.size:
        raise InputError(
            f"trajectories, row {rows[0]}: the board was passed out, so nobody is to act "
            f"({rows.size} such rows in all); leave such rows out, or give an observer"
        )


def _in_pieces(function: Callable[..., Any], *arrays: Any) -> Any:
    """`function` of all rows, a piece at a time, so that its temporaries stay small."""
    num_rows = len(jax.tree.leaves(arrays)[0])
    if num_rows <= _ROWS_AT_ONCE:
        return function(*arrays)

    def fill(piece: Array, results: Any) -> Any:
        # The last piece would overrun, so both the slice and the update move it back to fit.
        start = piece * _ROWS_AT_ONCE
        rows = jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, start, _ROWS_AT_ONCE), arrays)
        update = functools.partial(jax.lax.dynamic_update_slice_in_dim, start_index=start, axis=0)
        return jax.tree.map(update, results, function(*rows))

    empty = jax.tree.map(jnp.zeros_like, jax.eval_shape(function, *arrays))
    return jax.lax.fori_loop(0, -(-num_rows // _ROWS_AT_ONCE), fill, empty)


@jax.jit
def _auctions_of(actions: Array, dealer: Array, vul_ns: Array, vul_ew: Array) -> Auctions:
    hands = _in_pieces(dealt_hands, actions[:, :NUM_CARDS])
    later = actions[:, NUM_CARDS:].astype(jnp.int8)
    return Auctions(hands, jnp.where(later >= PASS, later, PADDING), dealer, vul_ns, vul_ew)


def _view(auctions: Auctions, num_calls: Any, observer: Any) -> BeliefData:
    if observer is not None:
        observer = per_row("observer", observer, len(auctions.dealer), np.int8)
    if num_calls is not None:
        auctions = _first_calls(auctions, num_calls)
    observer, packed = _encode(auctions, observer)
    return BeliefData(observer, auctions, packed)


@jax.jit
def _take(tree: Any, rows: Array) -> Any:
    return jax.tree.map(lambda leaf: leaf.at[rows].get(mode="clip"), tree)


@functools.partial(jax.jit, static_argnames=("batch_size", "dtype"))
def _next_batch(
    packed: PackedSamples, cursor: Array, batch_size: int, dtype: DTypeLike
) -> tuple[Batch, Array]:
    size = len(packed.s)
    batch = _take(packed, (cursor + jnp.arange(batch_size)) % size).unpack(dtype)
    return batch, (cursor + batch_size) % size


_encode = jax.jit(functools.partial(_in_pieces, encoding.encode))
_first_calls = jax.jit(encoding.first_calls)
_unpack = jax.jit(PackedSamples.unpack, static_argnames="dtype")
