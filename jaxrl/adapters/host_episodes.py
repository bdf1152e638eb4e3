"""Gymnasium's stateful envs as a pure function of an episode's seed and actions.

Each step extends a digest of all that the episode has been given and has shown. A live env is filed
under that digest, so the next step finds it. If none is there, as when a state is stepped twice or
comes from a checkpoint, the episode is replayed, and the digest tells whether it came out the same.
"""

import collections
import hashlib
import threading
import weakref
from collections.abc import Callable
from typing import Any

import gymnasium
import jax
import numpy as np

from jaxrl.adapters import host_spaces
from jaxrl.adapters.foreign import wrong_kind
from jaxrl.core.errors import InputError

DIGEST_BYTES = 8
# How many copies of the env are kept, in multiples of the largest batch. The limit starts at the
# first number, and gains one copy, up to the second, each time a dropped episode is needed again.
_LEAST_BATCHES, _MOST_BATCHES = 4, 64
_PROBED_STEPS = 4
_REMEMBERED = 2**16  # how many digests of dropped episodes are kept


class Copies:
    """The copies of an env, which are reused, so that abandoned episodes cannot pile up."""

    def __init__(self, make_env: Callable[[], Any]) -> None:
        self._make_env = make_env
        self.all: list[gymnasium.Env] = []
        self._idle: list[gymnasium.Env] = []
        self._live: collections.OrderedDict[bytes, list[gymnasium.Env]] = collections.OrderedDict()
        self._let_go: collections.OrderedDict[bytes, None] = collections.OrderedDict()
        self._largest_batch, self._missed = 1, 0
        weakref.finalize(self, _close, self.all)

    def expect(self, batch: int) -> None:
        self._largest_batch = max(self._largest_batch, batch)

    def take(self, digest: bytes) -> gymnasium.Env | None:
        """The env that is at this point of an episode, if one is."""
        if digest in self._live:
            return self._pop(digest)
        self._missed += digest in self._let_go
        return None

    def spare(self) -> gymnasium.Env:
        """An idle env, a new one, or else the one that has waited longest for its next step."""
        if self._idle:
            return self._idle.pop()
        batch = self._largest_batch
        limit = min(_LEAST_BATCHES * batch + self._missed, _MOST_BATCHES * batch)
        if len(self.all) < limit or not self._live:
            return self._new()
        oldest = next(iter(self._live))
        self._let_go[oldest] = None
        if len(self._let_go) > _REMEMBERED:
            self._let_go.popitem(last=False)
        return self._pop(oldest)

    def keep(self, env: gymnasium.Env, digest: bytes | None) -> None:
        """File `env` under `digest`, or as idle."""
        (self._idle if digest is None else self._live.setdefault(digest, [])).append(env)

    def _pop(self, digest: bytes) -> gymnasium.Env:
        envs = self._live[digest]
        if len(envs) == 1:
            del self._live[digest]
        return envs.pop()

    def _new(self) -> gymnasium.Env:
        env = self._make_env()
        if isinstance(env, gymnasium.vector.VectorEnv):
            raise InputError("make_env must return one env, since jaxrl does the batching itself")
        if not isinstance(env, gymnasium.Env):
            raise wrong_kind("make_env must return a gymnasium.Env", env)
        if self.all and env.unwrapped is self.all[-1].unwrapped:
            raise InputError("make_env must make a new env each time, not return the same one")
        self.all.append(env)
        return env


class Episodes:
    """Resets and steps for whole batches.

    Attributes:
        example: One copy of the env, for its attributes.
        outcome: The dtype of what a reset or step shows: the observation's arrays, then `mask` if
            there is one, `reward`, `terminated` and `truncated`.
    """

    def __init__(self, make_env: Callable[[], Any]) -> None:
        self._make_env, self.copies, self._lock = make_env, Copies(make_env), threading.Lock()
        self.example, second = self.copies.spare(), self.copies.spare()
        space = self.example.observation_space
        self.parts = host_spaces.parts(space)
        self._flatten = host_spaces.flattener(space)
        self.action_space, self._restore = host_spaces.actions(self.example.action_space)

        # Neither the size of a reward nor the presence of a mask is reliably declared.
        observation, info = second.reset(seed=0)
        choices: Any = second.action_space
        self.masked = "action_mask" in info and isinstance(choices, gymnasium.spaces.Discrete)
        choices.seed(0)
        action = choices.sample(np.int8(info["action_mask"])) if self.masked else choices.sample()
        reward = np.asarray(second.step(action)[1])
        if reward.squeeze().ndim > 1:
            raise InputError(f"a reward must be a number or a vector, not of shape {reward.shape}")
        self.num_objectives = reward.size

        fields: list[tuple[Any, ...]] = []
        for part, leaf in zip(jax.tree.leaves(self.parts), self._flatten(observation), strict=True):
            if np.shape(leaf) != part.shape:
                raise InputError(f"the env declares {part}, but shows the shape {np.shape(leaf)}")
            fields.append((f"observation {len(fields)}", _wide_enough(part, leaf), part.shape))
        if self.masked:
            fields.append(("mask", np.dtype(bool), self.action_space.mask_shape))
        flags = ("terminated", bool), ("truncated", bool)
        self.outcome = np.dtype([*fields, ("reward", float, (reward.size,)), *flags])
        for env in (self.example, second):
            self.copies.keep(env, None)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy needs no live envs, since it can replay any episode."""
        return Episodes, (self._make_env,)

    def advance(
        self,
        wanted: np.ndarray,
        seeds: np.ndarray,
        counts: np.ndarray,
        digests: np.ndarray,
        actions: np.ndarray,
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Digests and outcomes after `counts` of the `actions`, `[..., max_steps, *action]`.

        `digests` are those of a step earlier, and a count of 0 is a reset. Only what is `wanted` is
        computed.
        """
        batch, size = wanted.shape, wanted.size
        outcomes, after = np.zeros(size, self.outcome), bytearray(size * DIGEST_BYTES)
        if rows := np.flatnonzero(wanted).tolist():
            actions = actions.reshape(size, *actions.shape[len(batch) :])
            before, steps, starts = digests.tobytes(), counts.ravel().tolist(), seeds.ravel()
            with self._lock:
                self.copies.expect(size)
                for row in rows:
                    own = slice(row * DIGEST_BYTES, (row + 1) * DIGEST_BYTES)
                    episode = int(starts[row]), actions[row], steps[row]
                    after[own] = self._reach(*episode, before[own], outcomes[row : row + 1])
        fields = {name: outcomes.reshape(batch)[name] for name in self.outcome.names or ()}
        return np.frombuffer(after, np.uint8).reshape(digests.shape), fields

    def seem_reproducible(self) -> bool:
        """Whether the first few steps of an episode come out the same twice, in one copy."""
        space, outcome = self.action_space, np.zeros(1, self.outcome)
        first = np.clip(np.zeros(space.shape), getattr(space, "low", 0), getattr(space, "high", 0))
        env, digests = self.copies.spare(), set()
        for _ in range(2):
            digest = self._reset(env, 0, outcome)
            for _ in range(_PROBED_STEPS):
                action = outcome["mask"][0].argmax() if self.masked else first
                digest = self._step(env, action, digest, outcome)
                if _is_over(outcome):
                    break
            digests.add(digest)
        self.copies.keep(env, None)
        return len(digests) == 1

    def complaint(self) -> str:
        return (
            f"{type(self.example.unwrapped).__name__} gives different episodes for the same seed "
            "and actions; it should draw all chance from self.np_random, and carry nothing from "
            "one episode to the next, unlike wrappers that normalise"
        )

    def _reach(
        self, seed: int, actions: np.ndarray, count: int, digest: bytes, outcome: np.ndarray
    ) -> bytes:
        """Write one env's `outcome` after `count` actions, and return the new digest."""
        waiting = self.copies.take(digest) if count else None
        env, going_on = self.copies.spare() if waiting is None else waiting, None
        try:
            if not count:
                digest = self._reset(env, seed, outcome)
            else:
                if waiting is None:
                    self._replay(env, seed, actions[: count - 1], digest, outcome)
                digest = self._step(env, actions[count - 1], digest, outcome)
            over = count and (count == len(actions) or _is_over(outcome))
            going_on = None if over else digest
        finally:
            self.copies.keep(env, going_on)
        return digest

    def _replay(
        self, env: Any, seed: int, actions: np.ndarray, expected: bytes, outcome: np.ndarray
    ) -> None:
        digest = self._reset(env, seed, outcome)
        for action in actions:
            if _is_over(outcome):
                break
            digest = self._step(env, action, digest, outcome)
        if digest != expected:
            raise InputError(
                "cannot go back to an earlier state, to resume a run or to step a state twice. "
                f"Either the state was changed or is another env's, or {self.complaint()}"
            )

    def _reset(self, env: Any, seed: int, outcome: np.ndarray) -> bytes:
        observation, info = env.reset(seed=seed)
        outcome[0] = (*self._seen(observation, info), 0, False, False)
        return _digest(seed.to_bytes(4), outcome)

    def _step(self, env: Any, action: np.ndarray, digest: bytes, outcome: np.ndarray) -> bytes:
        observation, reward, terminated, truncated, info = env.step(self._restore(action))
        outcome[0] = (*self._seen(observation, info), reward, terminated, truncated)
        return _digest(digest + action.tobytes(), outcome)

    def _seen(self, observation: Any, info: dict[str, Any]) -> list[Any]:
        leaves = self._flatten(observation)
        return [*leaves, info.get("action_mask", True)] if self.masked else leaves


def _wide_enough(part: Any, leaf: Any) -> np.dtype:
    """Some envs declare whole numbers and show fractions, which must not be rounded."""
    shown = np.asarray(leaf).dtype
    return (
        np.result_type(part.dtype, shown) if isinstance(part, gymnasium.spaces.Box) else part.dtype
    )


def _is_over(outcome: np.ndarray) -> bool:
    return outcome.tobytes()[-2:] != b"\0\0"  # the two flags, read far quicker than as fields


def _digest(before: bytes, outcome: np.ndarray) -> bytes:
    return hashlib.blake2b(before + outcome.tobytes(), digest_size=DIGEST_BYTES).digest()


def _close(envs: list[gymnasium.Env]) -> None:
    for env in envs:
        env.close()
