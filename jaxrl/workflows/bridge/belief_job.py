"""`jaxrl bridge belief`: learn who holds the hidden cards, from recorded auctions."""

import dataclasses
import functools
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
import tyro
from jaxtyping import Array, PRNGKeyArray

from jaxrl.algorithms.ascent import supervised
from jaxrl.analysis.bridge.belief_model import BeliefModel, nats_per_card
from jaxrl.core.checks import check_count, check_number
from jaxrl.envs.bridge import BeliefData
from jaxrl.envs.bridge.observation import AUCTION_BITS
from jaxrl.networks import BeliefNetwork
from jaxrl.runs import Run, checkpoints
from jaxrl.runs.folder import Row
from jaxrl.runs.given import Given
from jaxrl.runs.loop import Chunk, run_chunks
from jaxrl.workflows.bridge import belief_report, recorded
from jaxrl.workflows.workflow import ResumableConfig, Workflow

_WATCHED_SAMPLES = 2048  # the most held-out samples behind the test loss in metrics.csv


@dataclasses.dataclass(frozen=True, kw_only=True)
class BeliefConfig(ResumableConfig):
    """Learn who holds the hidden cards from recorded auctions, and test on unseen deals.

    Attributes:
        files: Recorded boards: PBN, LIN, BEN's lines or action ids, packed or not.
        encoding: That of the files' text; by default it is judged from each.
        total_steps: Gradient steps.
        batch_size: Samples in each, seen from random seats.
        learning_rate: AdamW's rate at the first step. It falls to zero along a cosine.
        weight_decay: AdamW's weight decay.
        prefix_fraction: The share of samples whose auction is cut short at a random call.
        test_fraction: The share of the deals that is held out.
        hidden: The width of each dense layer.
    """

    files: tyro.conf.Positional[tuple[Path, ...]]
    encoding: str | None = None
    total_steps: int = 5000
    batch_size: int = 256
    learning_rate: float = 3e-3
    weight_decay: float = 0.2
    prefix_fraction: float = 0.25
    test_fraction: float = 0.1
    hidden: tuple[int, ...] = (256, 256)


def belief(config: BeliefConfig, network: nn.Module | None = None) -> Run:
    """Train, test and fill a run folder. `network` maps `[rows, 480]` to logits `[rows, 3, 52]`."""
    return WORKFLOW.start(config, network)


def load_belief_model(
    folder: str | os.PathLike[str], network: nn.Module | None = None
) -> BeliefModel:
    """The model in the newest checkpoint of a run of `jaxrl bridge belief`.

    `network` is needed only if the run was started with a network of your own.
    """
    run = WORKFLOW.open(folder)
    config = WORKFLOW.config_of(run)
    network = WORKFLOW.recall(run, Given(network=network)).network
    return checkpoints.restore(run, _template(config, network).model, "model")[1]


class _Learner(NamedTuple):
    model: BeliefModel
    optimizer_state: Any


class _Inputs(NamedTuple):
    recorded: recorded.Recorded
    template: _Learner


class _Workflow(Workflow[BeliefConfig]):
    command = "bridge belief"
    folder = "bridge-belief"
    files = (*recorded.FILES, *belief_report.FILES)
    config_type = BeliefConfig

    def prepare(self, config: BeliefConfig, run: Run | None, given: Given) -> _Inputs:
        check_count("total_steps", config.total_steps, high=10**9)
        check_count("batch_size", config.batch_size, high=10**6)
        for name in ("learning_rate", "weight_decay"):
            check_number(name, getattr(config, name))
        check_number("prefix_fraction", config.prefix_fraction, high=1)
        template = _template(config, given.network)
        if run is not None:
            return _Inputs(recorded.load(run), template)
        boards = recorded.read(
            config.files,
            _keys(config)[0],
            config.test_fraction,
            passed_out=False,
            encoding=config.encoding,
        )
        return _Inputs(boards, template)

    def save_inputs(self, inputs: _Inputs, run: Run) -> None:
        recorded.save(inputs.recorded, run)

    def work(self, run: Run, config: BeliefConfig, inputs: _Inputs) -> dict[str, Any]:
        def advance(learner: _Learner, rows: Sequence[Row]) -> Chunk:
            learner, losses = _learn(learner, train, watched, train_key, len(rows), settings)
            loss, test_loss = map(float, losses)
            steps = min((len(rows) + 1) * supervised.STEPS_PER_CHUNK, config.total_steps)
            row = {"update": len(rows) + 1, "steps": steps, "loss": loss, "test_loss": test_loss}
            return Chunk(learner, row, math.isfinite(loss + test_loss))

        _, start_key, train_key = _keys(config)
        data, held_out = BeliefData.from_boards(inputs.recorded.boards), inputs.recorded.held_out
        train, test = data[~held_out], data[held_out]
        watched = test[:: math.ceil(len(test) / _WATCHED_SAMPLES)]
        settings = _Settings(*(getattr(config, name) for name in _Settings._fields))
        learner = run_chunks(
            run,
            _start(start_key, inputs.template.model.network),
            advance,
            supervised.count_chunks(config.total_steps),
            checkpoint_seconds=config.checkpoint_seconds,
            progress=config.progress,
            shown=("loss", "test_loss"),
        )
        summary = belief_report.write(run, learner.model, test, inputs.recorded.test.deal_id)
        return summary | {"train_boards": len(train), "test_boards": len(test)}


class _Settings(NamedTuple):
    """The part of the config on which the compiled training step depends."""

    total_steps: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    prefix_fraction: float


def _keys(config: BeliefConfig) -> PRNGKeyArray:
    """For the split, the first weights and the batches."""
    return jax.random.split(jax.random.key(config.seed), 3)


def _template(config: BeliefConfig, network: nn.Module | None) -> _Learner:
    module = BeliefNetwork(tuple(config.hidden)) if network is None else network
    template = jax.eval_shape(lambda: _start(jax.random.key(0), module))
    jax.eval_shape(BeliefModel.log_beliefs, template.model, jnp.zeros(AUCTION_BITS))
    return template


@functools.partial(jax.jit, static_argnames="network")
def _start(key: PRNGKeyArray, network: nn.Module) -> _Learner:
    params = network.init(key, jnp.zeros((1, AUCTION_BITS)))["params"]
    return _Learner(BeliefModel(params, network), optax.adamw(0.0).init(params))


@functools.partial(jax.jit, static_argnames="settings")
def _learn(
    learner: _Learner,
    train: BeliefData,
    watched: BeliefData,
    key: PRNGKeyArray,
    chunk: int,
    settings: _Settings,
) -> tuple[_Learner, tuple[Array, Array]]:
    def loss(params: Any, key: PRNGKeyArray) -> Array:
        row, cut, length, seat = jax.random.uniform(key, (4, settings.batch_size))
        boards = train[(row * len(train)).astype(int)]
        num_calls = boards.num_calls * jnp.where(cut < settings.prefix_fraction, length, 1)
        batch = boards.at(num_calls.astype(int), (4 * seat).astype(int)).all_data()
        return nats_per_card(learner.model.replace(params=params), batch).mean()

    params, optimizer_state, mean_loss = supervised.descend(
        loss,
        learner.model.params,
        learner.optimizer_state,
        functools.partial(optax.adamw, weight_decay=settings.weight_decay),
        key,
        learning_rate=settings.learning_rate,
        chunk=chunk,
        total_steps=settings.total_steps,
    )
    model = learner.model.replace(params=params)
    test_loss = nats_per_card(model, watched.all_data()).mean()
    return _Learner(model, optimizer_state), (mean_loss, test_loss)


WORKFLOW = _Workflow()
