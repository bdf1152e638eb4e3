"""How well a belief model knows unseen deals, from the opening leader's seat."""

import math
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from jaxrl.analysis.bridge.belief_model import BeliefModel, nats_per_card
from jaxrl.analysis.estimates import estimate_mean
from jaxrl.envs.bridge import BeliefData
from jaxrl.envs.bridge.notation import HAND_SIZE, NUM_CARDS
from jaxrl.runs import Run
from jaxrl.workflows.plots import plot

FILES = _LEARNING, _CALIBRATION = "learning.png", "calibration.png"

_SEATS = ("dummy", "partner", "declarer")
_CHANCE_NATS, _CHANCE_ACCURACY = math.log(3), 1 / 3
_BINS, _FEWEST_IN_A_BIN, _BATCH = 20, 50, 4096


def write(run: Run, model: BeliefModel, test: BeliefData, deals: np.ndarray) -> dict[str, Any]:
    """Print, plot, and return the summary's entries. `deals` labels each sample's deal."""
    size = min(len(test), _BATCH)
    batches = [_score(model, test, cursor, size) for cursor in range(0, len(test), size)]
    nats, beliefs, held = (
        np.concatenate(parts)[: len(test)] for parts in zip(*batches, strict=True)
    )
    likeliest = np.argsort(-beliefs, axis=2, kind="stable")[..., :HAND_SIZE]
    accuracy = np.take_along_axis(held, likeliest, axis=2).mean(2)

    loss = estimate_mean(nats, deals)
    by_seat = {seat: estimate_mean(accuracy[:, k], deals) for k, seat in enumerate(_SEATS)}
    print(f"For the opening leader, on {len(test):,} boards of unseen deals (95% intervals):")
    rows = [("nats per card", loss, _CHANCE_NATS)]
    rows += [(f"top-13 accuracy, {seat}", by_seat[seat], _CHANCE_ACCURACY) for seat in _SEATS]
    for name, (mean, low, high), chance in rows:
        print(f"  {name:<27}{mean:.4f} ({low:.4f} to {high:.4f}); chance {chance:.4f}")

    _plot_learning(run)
    return {
        "nats_per_card": loss.mean,
        "nats_per_card_interval": loss[1:],
        "chance_nats_per_card": _CHANCE_NATS,
        "top13_accuracy": {seat: value.mean for seat, value in by_seat.items()},
        "chance_top13_accuracy": _CHANCE_ACCURACY,
        "calibration_error": _plot_calibration(run, beliefs, held),
    }


@jax.jit(static_argnames="size")
def _score(model: BeliefModel, test: BeliefData, cursor: int, size: int) -> tuple[Array, ...]:
    batch, _ = test.next_batch(cursor, size)
    held = batch["belief"].reshape(size, 3, NUM_CARDS).astype(bool)
    return nats_per_card(model, batch), model(batch["s"]), held


def _plot_learning(run: Run) -> None:
    columns = ("steps", "loss", "test_loss")
    steps, loss, test_loss = np.array([[row[name] for name in columns] for row in run.metrics]).T
    with plot(run.path / _LEARNING, "Learning the hidden hands", "steps", "nats per card") as axes:
        axes.plot(steps, loss, marker=".", label="training: any seat and prefix")
        axes.plot(steps, test_loss, marker=".", label="test: opening leader")
        axes.axhline(_CHANCE_NATS, color="C2", linestyle="--", label="chance")


def _plot_calibration(run: Run, beliefs: np.ndarray, held: np.ndarray) -> float:
    """Returns the mean gap between belief and frequency, over bins weighted by their sizes."""
    hidden, total_gap = held.any(1), 0.0
    labels = "belief that the seat holds the card", "share of such cards that it holds"
    with plot(run.path / _CALIBRATION, "Calibration on unseen deals", *labels) as axes:
        axes.plot([0, 1], [0, 1], color="0.6", linestyle="--", label="perfect")
        for k, seat in enumerate(_SEATS):
            believed, found = beliefs[:, k][hidden], held[:, k][hidden]
            bins = np.minimum(believed * _BINS, _BINS - 1).astype(int)
            count, expected, actual = (np.bincount(bins, x, _BINS) for x in (None, believed, found))
            total_gap += np.abs(expected - actual).sum()
            shown = count >= _FEWEST_IN_A_BIN
            axes.plot(*(np.stack([expected, actual])[:, shown] / count[shown]), "o-", label=seat)
    return total_gap / (3 * hidden.sum())
