"""Autostep and plain TD(λ) on the Critterbot log: the table in docs/td.md. Needs JAXRL_DATA."""

import os
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from scipy.signal import lfilter

from jaxrl.algorithms import td

GROUPS = {"IRDistance": 10, "Light": 4, "MotorSpeed": 3, "MotorCommand": 3}
CHANNELS = [f"{name}{i}" for name, size in GROUPS.items() for i in range(size)]
CHANNELS += ["RotationVel", "MagX"]
PREDICTED = ["Light0", "IRDistance0", "MotorSpeed0", "MagX"]
GAMMAS = [0.8, 0.95, 0.9875]
SCORED = slice(5000, 9000)


def compare(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Errors as shares of a channel's range, `[methods, gammas]`, and the step sizes' health."""
    with np.load(folder / "td" / "critterbot_wandering.npz") as log:
        readings = pd.DataFrame(log["values"], columns=log["names"])[CHANNELS]
    readings = (readings - readings.min()) / (readings.max() - readings.min())
    tilings = td.Tilings(resolution=8, count=4, independent=True)
    coder = td.TileCoder.from_ranges(np.zeros(len(CHANNELS)), np.ones(len(CHANNELS)), tilings)
    x = coder.dense(readings.to_numpy())

    gamma = np.repeat(GAMMAS, len(PREDICTED))
    signals = np.tile(readings[PREDICTED], len(GAMMAS))
    stream = td.Transition(x[:-1], signals[1:], x[1:])
    backward = zip(gamma, signals[:0:-1].T, strict=True)
    returns = np.stack([lfilter([1], [1, -g], signal)[::-1] for g, signal in backward], 1)[SCORED]

    active = coder.num_active
    learners = {
        "Autostep, init_alpha=0.1": td.AutostepTD(gamma=gamma),
        "Autostep, init_alpha=0.1/k": td.AutostepTD(gamma=gamma, init_alpha=0.1 / active),
        "Autostep, init_alpha=0.1/k, init_normalizer=0": td.AutostepTD(
            gamma=gamma, init_alpha=0.1 / active, init_normalizer=0.0
        ),
        "TD, alpha=0.1/k": td.TD(gamma=gamma, alpha=0.1 / active),
        "TD, alpha=0.3/k": td.TD(gamma=gamma, alpha=0.3 / active),
    }
    predictions, health = {}, {}
    for name, learner in learners.items():
        horde = td.Horde(learner, len(gamma))
        state, info = horde.run(horde.init(coder.num_features), stream)
        predictions[name] = np.asarray(info.prediction[SCORED])
        if isinstance(learner, td.AutostepTD):
            diagnosis = jax.device_get(horde.diagnose(state))
            health[name] = {
                "collapsed": diagnosis.collapsed.mean(),
                "frozen": diagnosis.frozen.mean(),
            }
    predictions["current reading"] = signals[SCORED] / (1 - gamma)
    predictions["best constant"] = returns.mean(0)

    def score(prediction: np.ndarray) -> np.ndarray:
        errors = (1 - gamma) * np.sqrt(((prediction - returns) ** 2).mean(0))
        return errors.reshape(len(GAMMAS), -1).mean(1)

    errors = {name: score(prediction) for name, prediction in predictions.items()}
    return pd.DataFrame(errors, GAMMAS).T, pd.DataFrame(health).T


if __name__ == "__main__":
    if not os.environ.get("JAXRL_DATA"):
        sys.exit("needs td/critterbot_wandering.npz in the folder JAXRL_DATA (see docs/td.md)")
    jax.config.update("jax_enable_x64", True)
    errors, health = compare(Path(os.environ["JAXRL_DATA"]))
    print(errors.join(health).to_string(float_format="{:.4f}".format, na_rep=""))
