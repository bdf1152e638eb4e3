"""PGMORL's settings for each env: quick ones, and those of the paper."""

from typing import Any

from jaxrl.algorithms.pgmorl import PGMORL
from jaxrl.core.checks import check_choice
from jaxrl.core.errors import InputError


def preset(env: str, name: str = "quick") -> PGMORL:
    """The settings for the env called `env`.

    "quick" takes about two minutes on two cores, and is `PGMORL()` for an env of your own. "paper"
    is for the seven MuJoCo tasks.
    """
    check_choice("preset", name, ("quick", "paper"))
    if name == "quick":
        return _QUICK.get(env, PGMORL())
    if env not in _PAPER:
        raise InputError(f"the paper has settings for {', '.join(_PAPER)}, but not for {env!r}")
    return _PAPER[env]


def _changed(base: PGMORL, **settings: Any) -> PGMORL:
    """`base` with other `settings`, whether they are its own or its PPO's."""
    own = {name: settings.pop(name) for name in list(settings) if hasattr(base, name)}
    return base.replace(ppo=base.ppo.replace(**settings), **own)


def _paper(total_steps: int, warmup: int, generation: int, **settings: Any) -> PGMORL:
    shared = _changed(
        PGMORL(warmup_iterations=warmup, generation_iterations=generation, eval_episodes=1),
        total_steps=total_steps,
        num_envs=4,
        num_steps=2048,
        num_epochs=10,
        num_minibatches=32,
        learning_rate=3e-4,
        gamma=0.995,
        value_clip=0.2,
        truncation="zero",
        normalize_observations=True,
        normalize_returns="rewards",
    )
    return _changed(shared, **settings)


_PAPER = {
    "mo-ant": _paper(8_000_000, 200, 40),
    "mo-halfcheetah": _paper(5_000_000, 80, 20),
    "mo-hopper": _paper(8_000_000, 200, 40),
    "mo-hopper3": _paper(8_000_000, 200, 40, sparsity_weight=1e6),
    "mo-humanoid": _paper(20_000_000, 200, 40, num_envs=8, gamma=0.99, eval_episodes=6),
    "mo-swimmer": _paper(2_000_000, 40, 10),
    "mo-walker2d": _paper(5_000_000, 80, 20),
}

_LQG = _changed(
    PGMORL(warmup_iterations=120, eval_episodes=1),
    total_steps=576_000,
    num_envs=32,
    num_steps=None,
    learning_rate=2e-3,
    gamma=0.9,
    normalize_observations=False,  # as positions shrink, it would keep rescaling a learnt policy
    normalize_returns="targets",  # which keeps actions in their own units: most are near 0 of ±10
)
_ROBOT = _changed(
    PGMORL(warmup_iterations=30, generation_iterations=5, eval_episodes=1),
    num_envs=8,
    num_steps=256,
    num_epochs=5,
    num_minibatches=8,
    learning_rate=1e-3,
)
_QUICK = {
    "lqg2": _LQG,
    "lqg3": _LQG,
    "deep-sea-treasure": _changed(PGMORL(eval_episodes=1, discrete_entropy=0.1), gamma=1.0),
    # Saving fuel pays at once, so without a bonus the car may stop trying for the flag.
    "mo-mountaincar": _changed(PGMORL(), entropy_coef=0.1),
    "rice-planner": _changed(
        PGMORL(eval_episodes=1),
        total_steps=192_000,
        num_envs=32,
        num_steps=None,
        gamma=1.0,
    ),
    "saoe-frontier": _changed(
        PGMORL(eval_episodes=1),
        total_steps=128_000,
        num_envs=128,
        num_steps=None,
        gamma=1.0,
    ),
    "mo-ant": _changed(_ROBOT, total_steps=82_000),
    "mo-halfcheetah": _changed(_ROBOT, total_steps=205_000),
    "mo-hopper": _changed(_ROBOT, total_steps=123_000),
    "mo-hopper3": _changed(_ROBOT, total_steps=123_000, weight_step=0.5),
    # In so short a run the humanoid still spends more energy than it is paid for.
    "mo-humanoid": _changed(
        _ROBOT, total_steps=41_000, warmup_iterations=10, eval_episodes=2, origin=(0.0, -500.0)
    ),
    "mo-swimmer": _changed(_ROBOT, total_steps=205_000),
    "mo-walker2d": _changed(_ROBOT, total_steps=123_000),
}
_QUICK |= {
    f"{name}-v5": _QUICK[name] for name in ("mo-ant", "mo-halfcheetah", "mo-swimmer", "mo-walker2d")
}
_QUICK["mo-hopper-v5"] = _QUICK["mo-hopper3"]
