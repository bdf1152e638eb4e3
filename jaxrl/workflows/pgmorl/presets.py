"""PGMORL's settings for each env, in three presets: quick, fast and paper."""

from typing import Any

from jaxrl.algorithms.pgmorl import PGMORL
from jaxrl.core.checks import check_choice
from jaxrl.core.errors import InputError
from jaxrl.runs.devices import scalable


def preset(env: str, name: str = "quick") -> PGMORL:
    """The settings for the env called `env`.

    "quick" takes up to three minutes on two cores, and is `PGMORL()` for an env of your own.
    "fast" and "paper" are for the seven MuJoCo tasks: our settings, and the published ones.
    """
    check_choice("preset", name, ("quick", "fast", "paper"))
    if name == "quick":
        quick = _QUICK.get(env, PGMORL())
        return quick.replace(ppo=scalable(quick.ppo))
    if env not in _PAPER:
        raise InputError(f"the {name} preset has settings for {', '.join(_PAPER)}, not for {env!r}")
    return (_FAST if name == "fast" else _PAPER)[env]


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

# What the fast presets share.
_OURS = _changed(
    PGMORL(selection="gaps", generation_iterations=20, eval_episodes=1, weight_step=1 / 3),
    num_envs=64,
    num_steps=64,
    num_minibatches=8,
    learning_rate=2e-3,
    lam=0.9,
    entropy_coef=0.002,
)
_FAST = {
    "mo-ant": _changed(
        _OURS,
        total_steps=12_000_000,
        warmup_iterations=1200,
        restart_episodes=False,
        mending_share=0.15,
        polishing_share=0.15,
        min_weight=0.25,
        weight_step=0.5,
        num_epochs=6,
        num_minibatches=16,
        learning_rate=7e-4,
        learning_rate_decay=0.9,
        gamma=0.98,
        entropy_coef=0.005,
        initial_deviation=0.4,
    ),
    "mo-halfcheetah": _changed(
        _OURS,
        total_steps=2_500_000,
        warmup_iterations=100,
        generation_iterations=10,
        polishing_share=0.15,
        gamma=0.985,
        max_weight=0.75,
        weight_step=0.25,
    ),
    "mo-hopper": _changed(
        _OURS,
        total_steps=12_000_000,
        warmup_iterations=500,
        generation_iterations=40,
        restart_episodes=False,
        mending_share=0.15,
        polishing_share=0.2,
        min_weight=0.3,
        max_weight=0.9,
        weight_step=0.2,
        learning_rate_decay=0.95,
        gamma=0.98,
        entropy_coef=0.003,
    ),
    "mo-hopper3": _changed(
        _OURS,
        selection="volume",
        total_steps=20_000_000,
        warmup_iterations=900,
        generation_iterations=40,
        restart_episodes=False,
        mending_share=0.15,
        polishing_share=0.3,
        min_weight=0.2,  # energy keeps a weight of 0.1, or its return would end below zero
        weight_step=0.25,
        max_archive_size=5000,
        learning_rate_decay=0.95,
        gamma=0.99,
        lam=0.95,
        entropy_coef=0.011,
    ),
    "mo-humanoid": _changed(
        _OURS,
        total_steps=60_000_000,
        warmup_iterations=1104,
        generation_iterations=32,
        restart_episodes=False,
        mending_share=0.2,
        polishing_share=0.15,
        min_weight=0.9,
        weight_step=1.0,  # one task: learning to run takes most of the budget
        eval_episodes=2,
        num_steps=192,
        num_epochs=6,
        num_minibatches=12,
        learning_rate=3.5e-4,
        entropy_coef=0.001,  # with 0.004 the noise grows without end, and the gait stalls
        learning_rate_decay=0.982,
        initial_deviation=0.5,
    ),
    "mo-swimmer": _changed(
        _OURS,
        total_steps=3_000_000,
        warmup_iterations=150,
        generation_iterations=10,
        num_envs=16,
        num_steps=250,
        num_minibatches=16,
        learning_rate=1e-3,
        gamma=0.998,
        lam=0.97,
        entropy_coef=0.0,
    ),
    "mo-walker2d": _changed(
        _OURS,
        total_steps=7_500_000,
        warmup_iterations=800,
        generation_iterations=25,
        restart_episodes=False,
        mending_share=0.2,
        polishing_share=0.15,
        min_weight=0.78,  # with much less, the warm-up only learns to stand
        max_weight=0.9,  # with more, the front ends in a thin tail of wasteful gaits
        weight_step=0.04,  # four tasks, so that one is likely to find a fast gait
        num_minibatches=16,
        learning_rate=1.3e-3,
        learning_rate_decay=0.9,
        gamma=0.995,
        lam=0.95,
        entropy_coef=0.005,
    ),
}

_LQG = _changed(
    PGMORL(warmup_iterations=120, eval_episodes=1),
    total_steps=576_000,
    num_envs=32,
    num_steps=None,
    learning_rate=2e-3,
    gamma=0.9,
    normalize_observations=False,  # the positions shrink, so their scale would keep changing
    normalize_returns="targets",  # this keeps actions unscaled; good ones are far within ±10
)
# The two starting points for the robots' quick presets.
_ROBOT = _changed(
    PGMORL(warmup_iterations=30, generation_iterations=5, eval_episodes=1),
    num_envs=8,
    num_steps=256,
    num_epochs=5,
    num_minibatches=8,
    learning_rate=1e-3,
)
_SHORT = _changed(_OURS, warmup_iterations=160, generation_iterations=10)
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
    "mo-halfcheetah": _changed(_FAST["mo-halfcheetah"], total_steps=1_200_000, polishing_share=0.0),
    "mo-hopper": _changed(
        _SHORT, total_steps=2_500_000, min_weight=0.35, max_weight=0.8, weight_step=0.15
    ),
    "mo-hopper3": _changed(_SHORT, total_steps=1_200_000, weight_step=0.5),
    # In so short a run the humanoid still spends more energy than it is paid for.
    "mo-humanoid": _changed(
        _ROBOT, total_steps=41_000, warmup_iterations=10, eval_episodes=2, origin=(0.0, -500.0)
    ),
    "mo-swimmer": _changed(
        _FAST["mo-swimmer"],
        total_steps=1_500_000,
        warmup_iterations=100,
        min_weight=0.55,  # so that several tasks may find the fast gait, and not only one
        weight_step=0.15,
    ),
    "mo-walker2d": _changed(
        _SHORT,
        total_steps=2_400_000,
        warmup_iterations=350,
        generation_iterations=20,
        restart_episodes=False,
        min_weight=0.8,
        max_weight=0.9,
        weight_step=0.1,
        learning_rate=1.5e-3,
        learning_rate_decay=0.8,
        lam=0.95,
        entropy_coef=0.005,
    ),
}
_QUICK |= {
    "mo-ant-v5": _QUICK["mo-ant"],
    "mo-halfcheetah-v5": _changed(_ROBOT, total_steps=205_000),
    "mo-hopper-v5": _changed(_ROBOT, total_steps=123_000, weight_step=0.5),
    "mo-swimmer-v5": _changed(_ROBOT, total_steps=205_000),
    "mo-walker2d-v5": _changed(_ROBOT, total_steps=123_000),
}
