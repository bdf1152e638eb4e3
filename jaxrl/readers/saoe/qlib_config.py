"""qlib's YAML for training and backtests, as settings of ours. Nothing it names is imported."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from jaxrl.core.errors import InputError
from jaxrl.envs import saoe
from jaxrl.envs.saoe.clock import format_clock, parse_clock
from jaxrl.readers.tables.documents import parse_yaml
from jaxrl.readers.tables.streams import read_bytes

MAX_BYTES = 1_000_000
# qlib sizes a minibatch in steps, and we in episodes. An untrained policy's are about this long.
_STEPS_PER_EPISODE = 2.56
_NULLS = "", "null", "Null", "NULL", "~"
_SHARE = r"(?:([\d.e-]+)\*{0}|{0}\*([\d.e-]+))"
_VOLUME_LIMITS = {
    "current": ("vol_threshold", _SHARE.format(r"\$volume")),
    "cum": (
        "cumulative_threshold",
        _SHARE.format(r"DayCumsum\(\$volume(?:,'0?9:30','14:5\d'(?:,\d+)?)?\)"),
    ),
}


class QlibConfig(NamedTuple):
    """What a file asks for.

    Attributes:
        settings: Fields of the command's dataclass.
        learner: Fields of its PPO or DQN.
        network: Keywords of `QlibRecurrent`.
        notes: What is done differently, with no effect on the simulation.
    """

    is_backtest: bool
    settings: dict[str, Any]
    learner: dict[str, Any]
    network: dict[str, Any]
    parts: saoe.Parts
    notes: list[str]


def read_config(path: Path) -> QlibConfig:
    """Raises `InputError`, which lists everything that cannot be honoured."""
    root = _Section(parse_yaml(read_bytes(path, MAX_BYTES), str(path)), "", [], [])
    if not root.entries.keys() & {"strategies", "trainer"}:
        raise InputError(f"{path} has neither qlib's trainer nor its strategies")
    config = (_backtest if "strategies" in root.entries else _training)(root)
    root.refuse_the_rest()
    if root.faults:
        raise InputError(f"{path} asks for what jaxrl cannot do:\n  " + "\n  ".join(root.faults))
    return config


class _Section:
    """A mapping that remembers which of its entries were read, and gathers the faults."""

    def __init__(self, entries: Any, path: str, faults: list[str], notes: list[str]) -> None:
        self.entries = dict(entries) if isinstance(entries, dict) else {}
        self.path, self.faults, self.notes = path, faults, notes
        self.children: list[_Section] = []
        if entries is not None and not isinstance(entries, dict):
            faults.append(f"{path.rstrip('.') or 'the file'}: must be a mapping")

    def __getitem__(self, name: str) -> "_Section":
        section = _Section(self.take(name), f"{self.path}{name}.", self.faults, self.notes)
        self.children.append(section)
        return section

    def take(
        self, name: str, convert: Callable[[Any], Any] | None = None, usual: Any = None
    ) -> Any:
        """An entry, converted, or `usual` if it is absent. It then counts as read."""
        value = self.entries.pop(name, None)
        if value is None or value in _NULLS:
            return usual
        try:
            return convert(value) if convert else value
        except (TypeError, ValueError, OverflowError):
            self.refuse(name, "this value is not understood")
            return usual

    def need(self, name: str, convert: Callable[[Any], Any], stand_in: Any) -> Any:
        """Like `take`, but absence is a fault. `stand_in` lets the search for faults go on."""
        if name not in self.entries or self.entries[name] in _NULLS:
            self.refuse(name, "is missing")
        return self.take(name, convert, stand_in)

    def only(self, name: str, *allowed: str) -> None:
        """Refuse an entry unless it is absent or one of `allowed`."""
        if (value := self.take(name, _text, allowed[0])).lower() not in map(str.lower, allowed):
            self.refuse(name, f"only {allowed[0]} is supported, not {value[:60]}")

    def built(self, *classes: str) -> tuple[str, "_Section"]:
        """The class among qlib's own that this section names, and its keywords."""
        module, _, name = self.need("class", _text, classes[0]).rpartition(".")
        module = self.take("module_path", _text, module or "qlib.")
        keywords = self["kwargs"]
        if name not in classes or not module.startswith("qlib."):
            self.refuse("class", f"{name[:60]} is not qlib's {' or '.join(classes)}")
            keywords.entries.clear()
            return classes[0], _Section(None, "", [], [])
        return name, keywords

    def ignore(self, *names: str, note: str = "") -> None:
        present = [name for name in names if self.take(name) is not None]
        self.notes += [f"{self.path}{name}: {note}" for name in present if note]

    def refuse(self, name: str, cause: str) -> None:
        self.faults.append(f"{self.path}{name}: {cause}")

    def refuse_the_rest(self) -> None:
        for name in self.entries:
            self.refuse(str(name)[:60], "has no counterpart")
        for child in self.children:
            child.refuse_the_rest()


def _training(root: _Section) -> QlibConfig:
    simulator, data, trainer = root["simulator"], root["data"], root["trainer"]
    source, runtime = data["source"], root["runtime"]
    minutes = simulator.take("data_granularity", _count, 1)
    root["env"].ignore("concurrency", "parallel_mode")
    data.ignore("num_workers", "queue_size")
    source.ignore(
        "total_time", "proc_data_dim", "feature_columns_today", "feature_columns_yesterday"
    )
    runtime.ignore("use_cuda")
    trainer.ignore("checkpoint_every_n_iters")
    trainer.ignore("earlystop_patience", note="the run goes to its end, and keeps its best policy")
    trainer.ignore("val_every_n_epoch", note="about 40 validations are spread over the run")
    action, observation, features, feature_data = _interpreters(root)
    kind, network, weights, learner = _policy(root)

    episodes, steps = trainer.need("episode_per_collect", _count, 1), observation.max_step or 1
    passes, batch = (trainer.need(x, _count, 1) for x in ("repeat_per_collect", "batch_size"))
    learner |= {
        "num_envs": episodes,
        "total_steps": trainer.need("max_epoch", _count, 1) * episodes * steps,
    }
    if kind == "PPO":
        minibatches = min(episodes, max(1, round(episodes * _STEPS_PER_EPISODE / batch)))
        learner |= {"num_epochs": passes, "num_minibatches": minibatches}
        root.notes.append("trainer.batch_size: a minibatch has about that many steps, in episodes")
    else:
        learner |= {"batch_size": batch, "gradient_steps": passes}
        root.notes.append(
            "policy.class: this DQN has duelling heads, a target network and no softmax"
        )
    window = (source.need(f"default_{x}_time_index", int, 0) // minutes for x in ("start", "end"))
    settings = _free_of_impact() | {
        "data": source.need("feature_root_dir", _path, None),
        "orders": source.need("order_dir", _path, None),
        "features": features,
        "window_bars": tuple(window),
        "ticks_per_step": simulator.need("time_per_step", _count, 30) // minutes,
        "vol_threshold": simulator.take("vol_limit", float, 0.0),
        "seed": runtime.take("seed", int, 0),
        "out": trainer.take("checkpoint_path", _path),
        "init_from": weights,
        "learner": kind.lower(),
        "budget": "whole-episodes",
        "choose_by": "mean",
    }
    settings["feature_data"] = None if feature_data == settings["data"] else feature_data
    parts = saoe.Parts(reward=_reward(root["reward"]), action=action, observation=observation)
    return QlibConfig(False, settings, learner, network, parts, root.notes)


def _backtest(root: _Section) -> QlibConfig:
    root.ignore("concurrency")
    root.only("multiplier", "1", "1.0")
    root.only("generate_report", "false")
    minutes, store = root.take("data_granularity", _minutes, 1), root["qlib"]
    start, end = (root.need(f"{x}_time", _clock, 0) for x in ("start", "end"))
    settings = _free_of_impact() | _exchange(root["exchange"])
    settings |= {
        "data": store.need(f"provider_uri_{minutes}min", _path, None),
        "orders": root.need("order_file", _path, None),
        "window": (format_clock(start), format_clock(end + 1)),  # qlib includes its end
        # qlib's examples train into the same folder.
        "out": root.take("output_dir", lambda path: _path(path) / "backtest"),
    }
    store.ignore("provider_uri_1min", "provider_uri_5min", "provider_uri_day")
    strategies, parts = root["strategies"], saoe.Parts()
    for name in [name for name in strategies.entries if re.fullmatch(r"\d+min", str(name))][:1]:
        strategies[name].built("TWAPStrategy")
        settings["ticks_per_step"] = _minutes(name) // minutes
    if "ticks_per_step" not in settings:
        root.refuse("strategies", "needs a TWAPStrategy for steps such as 30min")
    kind, keywords = strategies["1day"].built("TWAPStrategy", "SAOEIntStrategy")
    if kind == "SAOEIntStrategy":
        keywords.ignore("data_granularity")
        action, observation, features, feature_data = _interpreters(keywords)
        parts, weights = saoe.Parts(action=action, observation=observation), _policy(keywords)[2]
        settings |= {"policy": weights, "features": features, "feature_data": feature_data}
        if weights is None:
            root.notes.append("there is no weight_file, so only --policy can give a policy")
    return QlibConfig(True, settings, {}, {}, parts, root.notes)


def _free_of_impact() -> dict[str, Any]:
    names = "half_spread", "temporary_impact", "permanent_impact", "unfilled_penalty"
    return {"missing": "skip", **dict.fromkeys(names, 0.0)}


def _interpreters(section: _Section) -> tuple[saoe.Action, saoe.FullHistory, Any, Any]:
    """The action and the observation, and the names and folder of the features."""
    _, keywords = section["action_interpreter"].built("CategoricalActionInterpreter")
    values = keywords.need(
        "values", lambda x: _count(x) if isinstance(x, str) else [*map(float, x)], 4
    )
    action = saoe.Categorical(values, keywords.take("max_step", _count))
    _, keywords = section["state_interpreter"].built("FullHistoryStateInterpreter")
    keywords.ignore("data_dim", "data_ticks")
    observation = saoe.FullHistory(keywords.need("max_step", _count, 8))
    providers = "HandlerProcessedDataProvider", "PickleProcessedDataProvider"
    kind, provider = keywords["processed_data_provider"].built(*providers)
    provider.ignore("feature_columns_yesterday")
    provider.only("backtest", "false")
    features = provider.take("feature_columns_today", lambda names: tuple(map(_text, names)))
    folder = provider.need("data_dir", _path, Path())
    return action, observation, features, folder if kind == providers[0] else folder.parent


def _policy(section: _Section) -> tuple[str, dict[str, Any], Path | None, dict[str, Any]]:
    """Its class, its network's keywords, any file of weights, and its learner's settings."""
    _, keywords = section["network"].built("Recurrent")
    network = {
        "cell": keywords.take("rnn_type", _text, "gru"),
        "hidden": keywords.take("hidden_dim", _count, 64),
        "output": keywords.take("output_dim", _count, 32),
        "num_layers": keywords.take("rnn_num_layers", _count, 1),
    }
    kind, keywords = section["policy"].built("PPO", "DQN")
    keywords.only("weight_decay", "0", "0.0")
    learner = {"learning_rate": keywords.need("lr", float, 0.0), "learning_rate_decay": 0.0}
    if kind == "DQN":
        keywords.only("estimation_step", "1")
        keywords.only("is_double", "true")
        learner |= {"gamma": keywords.take("discount_factor", float, 0.99), "lam": 0.0}
    else:
        keywords.ignore("max_batch_size")
        keywords.only("deterministic_eval", "true")
        clip = keywords.take("eps_clip", float, 0.3)
        scaled = keywords.take("reward_normalization", _switch, True)
        learner |= {
            "gamma": keywords.take("discount_factor", float, 1.0),
            "lam": keywords.take("gae_lambda", float, 1.0),
            "clip": clip,
            "value_clip": clip if keywords.take("value_clip", _switch, True) else None,
            "value_coef": 2 * keywords.take("vf_coef", float, 1.0),  # ours weighs half the square
            "entropy_coef": 0.01,
            "max_grad_norm": keywords.take("max_grad_norm", float, 100.0),
            "standardize_advantages": "minibatch",
            "normalize_returns": "targets" if scaled else "none",
        }
    return kind, network, keywords.take("weight_file", _path), learner


def _reward(section: _Section) -> saoe.Reward:
    kind, keywords = section.built("PAPenaltyReward", "PPOReward")
    if kind == "PPOReward":
        keywords.ignore("start_time_index", "end_time_index")  # they have no effect in qlib either
        return saoe.PPOReward(keywords.need("max_step", _count, 8))
    return saoe.PAPenaltyReward(
        keywords.take("penalty", float, 100.0), keywords.take("scale", float, 1.0)
    )


def _exchange(section: _Section) -> dict[str, Any]:
    if section.take("deal_price") not in (None, "close", "$close", ["$close", "$close"]):
        section.refuse("deal_price", "only the close is supported")
    fees = {"open_cost": 0.0005, "close_cost": 0.0015, "min_cost": 5.0, "impact_cost": 0.0}
    settings = {name: section.take(name, float, usual) for name, usual in fees.items()}
    settings |= {
        "execution": "exchange",
        "trade_unit": section.take("trade_unit", float, 100.0),
        "limit_threshold": section.take("limit_threshold", float, 0.095),  # qlib's, for China
        "cash": section.take("cash_limit", float, 0.0),
    }
    limits = section.take("volume_threshold", usual={})
    return settings | _volume_limits(
        section, limits if isinstance(limits, dict) else {"all": limits}
    )


def _volume_limits(section: _Section, limits: dict[str, Any]) -> dict[str, float]:
    by_side: dict[str, dict[str, float]] = {"buy": {}, "sell": {}}
    for side, limit in limits.items():
        try:
            kind, formula = map(_text, limit)
            setting, pattern = _VOLUME_LIMITS[kind]
            match: Any = re.fullmatch(pattern, formula.replace(" ", "").replace('"', "'"))
            share = float(match[1] or match[2])
            for shares in by_side.values() if side == "all" else [by_side[side]]:
                shares[setting] = min(share, shares.get(setting, math.inf))
        except (KeyError, TypeError, ValueError):
            cause = "only a share of $volume, or of its DayCumsum over the whole day, is supported"
            section.refuse(f"volume_threshold.{side}", cause)
    if by_side["buy"] != by_side["sell"]:
        section.refuse("volume_threshold", "buys and sells must have the same limits")
    return by_side["buy"]


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def _path(value: Any) -> Path:
    return Path(_text(value)).expanduser()


def _count(value: Any) -> int:
    if (count := int(value)) < 1:
        raise ValueError
    return count


def _minutes(value: Any) -> int:
    return _count(_text(value).removesuffix("min"))


def _clock(value: Any) -> int:
    if (seconds := parse_clock(_text(value))) is None:
        raise ValueError
    return seconds


def _switch(value: Any) -> bool:
    return bool(["false", "true"].index(_text(value).lower()))
