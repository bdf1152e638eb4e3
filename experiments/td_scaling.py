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


MIXED, SMALL = {"units": np.logspace(-3, 3, FEATURES)}, {"reward_scale": 1e-3}
TRIALS = [
    ("unit variance", {}, predict_raw, {}),
    ("unit variance", {}, predict_scaled, {"init_alpha": 0.01}),
    ("units from 0.001 to 1,000", MIXED, predict_raw, {}),
    ("units from 0.001 to 1,000", MIXED, predict_scaled, {"init_alpha": 0.01}),
    ("offset by 100", {"offset": 100.0}, predict_raw, {}),
    ("offset by 100", {"offset": 100.0}, predict_scaled, {"init_alpha": 0.01}),
    ("rewards times 0.001", SMALL, predict_scaled, {"init_alpha": 1e-5}),
    ("rewards times 0.001", SMALL, predict_scaled, {"init_alpha": 1e-5, "init_normalizer": 0.0}),
]
for name, problem, predict, settings in TRIALS:
    learner = td.AutostepTD(gamma=GAMMA, **settings)
    error, collapsed, frozen = np.mean([trial(s, predict, learner, **problem) for s in SEEDS], 0)
    health = f"collapsed {collapsed:.0%}, frozen {frozen:.0%}"
    print(f"{name}, {predict.__name__}, {settings}: error {error:.2f}, {health}")
