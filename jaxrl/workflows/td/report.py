"""The tables and summary of `jaxrl td nexting`."""

import dataclasses
import warnings
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxrl.analysis.nexting.predictors import LABELS, Predictors, Progress
from jaxrl.readers.sensors.stream import Stream
from jaxrl.readers.tables.files import write_csv
from jaxrl.readers.tables.report import listing
from jaxrl.runs import Run
from jaxrl.workflows.td import figures
from jaxrl.workflows.td.config import NextingConfig

FILES = ("results.csv", "channels.csv", *figures.FILES)
_WORST = 3  # channels to name at each time scale
_NEGLIGIBLE = 1e-6  # added to both errors in a ratio, so that two of 0 give 1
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
    errors = [f"{method}_rmse" for method in predictors.methods]
    ratios = [f"{method}_ratio" for method in predictors.methods[:-1]]
    by_scale = (
        scored.assign(beats_repeat=scored[errors[0]] < scored["repeat_rmse"])
        .groupby("timescale")
        .agg(dict.fromkeys([*errors, "beats_repeat"], "mean") | dict.fromkeys(ratios, "median"))
        .reindex(config.timescales)
    )
    worst = scored.sort_values(ratios[0], ascending=False).groupby("timescale").head(_WORST)
    worst = worst.sort_values("timescale", kind="stable")
    health = results[["collapsed", "frozen"]].mean()
    _print(stream, predictors, by_scale, worst, health)
    _warn(results, predictors)
    figures.draw(run, config, stream, predictors, progress, results)
    return {
        **scored[errors].mean(),
        "learner": config.learner,
        "by_timescale": by_scale.reset_index().to_dict("records"),
        "worst_channels": worst[["timescale", "channel", ratios[0], *errors]].to_dict("records"),
        "samples": stream.num_samples,
        "predictions": len(results),
        "features": predictors.chosen.num_features,
        "constant_channels": stream.constant,
        "empty_channels": stream.empty,
        "held_readings": sum(channel.held for channel in stream.channels),
        "missing_readings": sum(channel.missing for channel in stream.channels),
        "wild_readings": sum(channel.wild for channel in stream.channels),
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
    state, health = progress.learners[config.learner], ("median_alpha", "collapsed", "frozen")
    diagnosis: dict[str, Any] = dict.fromkeys(health, np.nan)
    if hasattr(state, "alpha"):
        diagnosis = vars(jax.device_get(predictors.chosen.horde.diagnose(state)))
    errors = {name: progress.tally.rmse[:, i].ravel() for i, name in enumerate(predictors.methods)}
    return pd.DataFrame(
        {
            "channel": stream.names * len(config.timescales),
            "timescale": np.repeat(config.timescales, len(stream.channels)),
            **{f"{name}_rmse": error for name, error in errors.items()},
            "scored_samples": np.ravel(progress.tally.count),
            "skipped_updates": np.asarray(state.num_skipped, int) - padding,
            **{name: diagnosis[name] for name in health},
            **{
                f"{name}_ratio": (errors[name] + _NEGLIGIBLE) / (errors["repeat"] + _NEGLIGIBLE)
                for name in predictors.methods[:-1]
            },
        }
    ).astype({"collapsed": float, "frozen": float})


def _channels(stream: Stream) -> pd.DataFrame:
    rows = [dataclasses.asdict(channel) | {"status": "predicted"} for channel in stream.channels]
    rows += [{"name": name, "status": "constant"} for name in stream.constant]
    rows += [{"name": name, "status": "empty"} for name in stream.empty]
    table = pd.DataFrame(rows).astype(dict.fromkeys(("held", "missing", "wild"), "Int64"))
    return table.rename(columns={"name": "channel"})


def _print(
    stream: Stream,
    predictors: Predictors,
    by_scale: pd.DataFrame,
    worst: pd.DataFrame,
    health: pd.Series,
) -> None:
    chosen = predictors.methods[0]
    shown: dict[str, Any] = {"time scale": by_scale.index.map("{:g}".format)}
    shown |= {
        LABELS[m]: by_scale[f"{m}_ratio"].map("{:.3f}".format) for m in predictors.methods[:-1]
    }
    shown[f"{LABELS[chosen]} wins on"] = by_scale["beats_repeat"].map("{:.0%} of channels".format)
    print(
        f"Nexting on {stream.source} (samples: {stream.num_samples:,}, channels: "
        f"{len(stream.channels)}, features: {predictors.chosen.num_features:,}"
        + (f", clock: {' + '.join(stream.clock)})" if stream.clock else ")")
    )
    print(
        f"RMS error from sample {predictors.first_scored:,} on, over that of repeating the current "
        "reading. The median channel:"
    )
    print(pd.DataFrame(shown).to_string(index=False))
    print(f"The worst channels of {LABELS[chosen]}:")
    for timescale, rows in worst.groupby("timescale"):
        pairs = zip(rows["channel"], rows[f"{chosen}_ratio"], strict=True)
        print(f"{timescale:>11g}  " + ", ".join(f"{name} {ratio:.2f}" for name, ratio in pairs))
    if health.notna().all():
        collapsed, frozen = health["collapsed"], health["frozen"]
        print(f"Of its step sizes, {collapsed:.1%} collapsed and {frozen:.1%} froze.")


def _warn(results: pd.DataFrame, predictors: Predictors) -> None:
    unscored = list(results.loc[results["scored_samples"] == 0, "channel"].unique())
    if unscored:
        warnings.warn(
            f"no stretch without gaps is long enough to score {listing(unscored)} at every time "
            "scale; try a larger --max-gap or shorter --timescales",
            stacklevel=2,
        )
    for method in predictors.forecasters:
        if diverged := (results[f"{method}_rmse"] > _DIVERGED).sum():
            warnings.warn(
                f"{LABELS[method]} diverged on {diverged:,} of {len(results):,} "
                "predictions; try a smaller --step-size",
                stacklevel=2,
            )
