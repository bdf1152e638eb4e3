"""How the units of features and rewards affect Autostep TD(λ): the table in docs/td.md.

The features follow independent autoregressions and the reward is linear in them, so the true values
are known. The score is the RMS error in the second half, as a share of the values' deviation.
"""

import jax
import jax.numpy as jnp
import numpy as np
from scipy.signal import lfilter

from jaxrl.algorithms import td

STEPS, FEATURES, PERSISTENCE, GAMMA, SEEDS = 20_000, 10, 0.9, 0.9, range(5)


@jax.jit
def predict_scaled(learner, stream):
    """Scale online, by the statistics of the inputs so far."""

    def step(carry, data):
        scaler, state = carry
        scaler = scaler.update(data.x)
        data = data.replace(x=scaler.features(data.x), x_next=scaler.features(data.x_next))
        state, info = learner.update(state, data)
        return (scaler, state), info

    start = td.Scaler.empty(FEATURES), learner.init(FEATURES + 1)
    (_, state), info = jax.lax.scan(step, start, stream)
    return state, info


@jax.jit
def predict_raw(learner, stream):
    x, x_next = (jnp.pad(x, ((0, 0), (0, 1)), constant_values=1) for x in (stream.x, stream.x_next))
    return learner.run(learner.init(FEATURES + 1), stream.replace(x=x, x_next=x_next))


def trial(seed, predict, learner, units=1.0, offset=0.0, reward_scale=1.0):
    random = np.random.default_rng(seed)
    shocks = random.normal(size=(STEPS + 1, FEATURES)) * (1 - PERSISTENCE**2) ** 0.5
    hidden = lfilter([1], [1, -PERSISTENCE], shocks, axis=0)
    signal = reward_scale * hidden[:-1].sum(1)
    reward, values = (
        signal + reward_scale * random.normal(size=STEPS),
        signal / (1 - GAMMA * PERSISTENCE),
    )
    x = hidden * units + offset
    state, info = predict(learner, td.Transition(x[:-1], reward, x[1:], np.zeros(STEPS, bool)))
    error = np.sqrt(np.mean((info.prediction - values)[STEPS // 2 :] ** 2)) / values.std()
    diagnosis = learner.diagnose(state)
    return error, diagnosis.collapsed, diagnosis.frozen


default, free = td.AutostepTD(gamma=GAMMA), td.AutostepTD(gamma=GAMMA, init_normalizer=0.0)
remedies = {
    "defaults": (predict_raw, default),
    "Scaler": (predict_scaled, default),
    "Scaler, init_normalizer=0": (predict_scaled, free),
}
problems = {
    "unit scale": {},
    "units from 0.001 to 1,000": {"units": np.logspace(-3, 3, FEATURES)},
    "offset of 100": {"offset": 100.0},
    "rewards times 0.001": {"reward_scale": 1e-3},
}
for problem, settings in problems.items():
    for remedy, method in remedies.items():
        error, collapsed, frozen = np.mean([trial(seed, *method, **settings) for seed in SEEDS], 0)
        health = f"collapsed {collapsed:.0%}, frozen {frozen:.0%}"
        print(f"{problem:26} {remedy:26} error {error:.3g}, {health}")
