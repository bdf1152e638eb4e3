"""The tables and summary of `jaxrl td nexting`."""

import dataclasses
import warnings
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxrl.readers.tables.files import write_csv
from jaxrl.readers.tables.report import listing
from jaxrl.runs import Run
from jaxrl.workflows.td import figures
from jaxrl.workflows.td.config import NextingConfig
from jaxrl.workflows.td.predictors import METHODS, Predictors, Progress
from jaxrl.workflows.td.stream import Stream

FILES = ("results.csv", "channels.csv", *figures.FILES)
_ERRORS = [f"{method}_rmse" for method in METHODS]
_DIVERGED = 100.0  # an error of this many times the channel's range


def write(
    run: Run,
    config: NextingConfig,
    stream: Stream,
    predictors: Predictors,
    progress: Progress,
    padding: int,
) -> dict[str, Any]:
    """Print, save and plot the results, and return the summary's entries.

    `padding` is the number of empty steps that filled the last chunk.
    """
    results = _results(config, stream, predictors, progress, padding)
    write_csv(results, run.path / "results.csv")
    write_csv(_channels(stream), run.path / "channels.csv")
    scored = results[results["scored_samples"] > 0]
    by_scale = (
        scored.assign(beats_repeat=scored["autostep_rmse"] < scored["repeat_rmse"])
        .groupby("timescale")[[*_ERRORS, "beats_repeat"]]
        .mean()
        .reindex(config.timescales)
    )
    health = results[["collapsed", "frozen"]].mean()
    _print(stream, predictors, by_scale, health)
    _warn(results)
    figures.draw(run, config, stream, predictors, progress, results)
    return {
        **scored[_ERRORS].mean(),
        "by_timescale": by_scale.reset_index().to_dict("records"),
        "samples": stream.num_samples,
        "predictions": len(results),
        "features": predictors.coder.num_features,
        "constant_channels": stream.constant,
        "empty_channels": stream.empty,
        "held_readings": sum(channel.held for channel in stream.channels),
        "missing_readings": sum(channel.missing for channel in stream.channels),
        "breaks": stream.num_breaks,
        "late_samples": stream.num_late,
        "skipped_updates": results["skipped_updates"].sum(),
        "collapsed_step_sizes": health["collapsed"],
        "frozen_step_sizes": health["frozen"],
    }


def _results(
    config: NextingConfig, stream: Stream, predictors: Predictors, progress: Progress, padding: int
) -> pd.DataFrame:
    """A row for each prediction, in the Hordes' order."""
    state = progress.learners["autostep"]
    diagnosis = jax.device_get(predictors.hordes["autostep"].diagnose(state))
    errors = progress.tally.rmse
    return pd.DataFrame(
        {
            "channel": stream.names * len(config.timescales),
            "timescale": np.repeat(config.timescales, len(stream.channels)),
            **{name: errors[:, method].ravel() for method, name in enumerate(_ERRORS)},
            "scored_samples": np.ravel(progress.tally.count),
            "skipped_updates": np.asarray(state.num_skipped, int) - padding,
            "median_alpha": diagnosis.median_alpha,
            "collapsed": diagnosis.collapsed,
            "frozen": diagnosis.frozen,
        }
    ).astype({"collapsed": float, "frozen": float})


def _channels(stream: Stream) -> pd.DataFrame:
    rows = [dataclasses.asdict(channel) | {"status": "predicted"} for channel in stream.channels]
    rows += [{"name": name, "status": "constant"} for name in stream.constant]
    rows += [{"name": name, "status": "empty"} for name in stream.empty]
    table = pd.DataFrame(rows).astype({"held": "Int64", "missing": "Int64"})
    return table.rename(columns={"name": "channel"})


def _print(
    stream: Stream, predictors: Predictors, by_scale: pd.DataFrame, health: pd.Series
) -> None:
    shown: dict[str, Any] = {"time scale": by_scale.index.map("{:g}".format)}
    shown |= {figures.LABELS[m]: by_scale[f"{m}_rmse"].map("{:.4f}".format) for m in METHODS}
    shown["Autostep beats it on"] = by_scale["beats_repeat"].map("{:.0%} of channels".format)
    print(
        f"Nexting on {stream.source} (samples: {stream.num_samples:,}, channels: "
        f"{len(stream.channels)}, features: {predictors.coder.num_features:,}"
        + (f", clock: {' + '.join(stream.clock)})" if stream.clock else ")")
    )
    print(pd.DataFrame(shown).to_string(index=False))
    print(
        f"Root mean squared error from sample {predictors.first_scored:,} on, as a share of the "
        "channel's range; the mean over channels.\n"
        f"Of Autostep's step sizes, {health['collapsed']:.1%} collapsed and "
        f"{health['frozen']:.1%} froze."
    )


def _warn(results: pd.DataFrame) -> None:
    unscored = list(results.loc[results["scored_samples"] == 0, "channel"].unique())
    if unscored:
        warnings.warn(
            f"no stretch without gaps is long enough to score {listing(unscored)} at every time "
            "scale; try a larger --max-gap or shorter --timescales",
            stacklevel=2,
        )
    for method in METHODS:
        if diverged := (results[f"{method}_rmse"] > _DIVERGED).sum():
            warnings.warn(
                f"{figures.LABELS[method]} diverged on {diverged:,} of {len(results):,} "
                "predictions; try a smaller --step-size",
                stacklevel=2,
            )
