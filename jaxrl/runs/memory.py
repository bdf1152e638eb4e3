"""Refusing work that the memory cannot hold, before it starts."""

import contextlib
import math
import os
from pathlib import Path
from typing import Any

import jax

from jaxrl.core import Env, InputError

_GROUP_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"
REMEDY = "Choose smaller sizes, such as fewer envs, steps or episodes, or a smaller network"


def size_of(tree: Any) -> int:
    """In bytes. The leaves may come from `jax.eval_shape`."""
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def check(work: str, num_bytes: float, remedy: str = REMEDY) -> None:
    """Raise `InputError` if `work` needs more bytes than there are."""
    if num_bytes > (room := available()):
        raise InputError(
            f"{work} needs at least {num_bytes / 1e9:,.1f} GB of memory, and there are "
            f"{room / 1e9:,.1f} GB. {remedy}"
        )


def check_program(work: str, program: jax.stages.Compiled) -> None:
    """Like `check`, by the compiler's own plan for the program's buffers."""
    if plan := program.memory_analysis():
        fresh = plan.output_size_in_bytes - plan.alias_size_in_bytes
        check(work, plan.argument_size_in_bytes + fresh + plan.temp_size_in_bytes)


def check_episodes(env: Env, episodes: int, keeps_states: bool = False) -> None:
    """Like `check`, for playing whole episodes at once, with or without each step's state."""
    state = jax.eval_shape(env.reset, jax.random.key(0))
    drawn = 4 * math.prod(env.action_space.shape) + 8  # a step's noise and key
    step = drawn + size_of(state if keeps_states else state.reward)
    needed = episodes * (3 * size_of(state) + env.max_steps * step)
    check(f"playing {episodes:,} episodes", needed, "Choose a smaller eval_episodes")


def available() -> float:
    """The bytes of an accelerator, or else the least of the host's and of any cap on them."""
    if limit := (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit"):
        return limit
    if os.name != "posix":
        return math.inf
    import resource

    page = os.sysconf("SC_PAGE_SIZE")
    limits = [page * os.sysconf("SC_PHYS_PAGES"), *map(_first_number, _GROUP_LIMITS)]
    if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(cap - page * (_first_number("/proc/self/statm") or 0))
    return min(limit for limit in limits if limit is not None)


def is_exhausted(error: BaseException) -> bool:
    """Whether `error` says that an allocation failed."""
    from_xla = isinstance(error, jax.errors.JaxRuntimeError | ValueError)
    said = any(words in str(error) for words in ("RESOURCE_EXHAUSTED", "Out of memory"))
    return isinstance(error, MemoryError) or (from_xla and said)


def _first_number(path: str) -> int | None:
    with contextlib.suppress(OSError, ValueError):  # the file is Linux's, and may say "max"
        return int(Path(path).read_text(encoding="ascii").split()[0])
    return None
