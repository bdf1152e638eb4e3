"""The order-execution commands, and qlib's policies and result columns."""

from jaxrl.workflows.saoe.backtesting import BacktestConfig, backtest
from jaxrl.workflows.saoe.qlib_policy import load_qlib_policy
from jaxrl.workflows.saoe.results import result_table
from jaxrl.workflows.saoe.training import TrainConfig, train
from jaxrl.workflows.training import NetworkConfig

__all__ = [
    "BacktestConfig",
    "NetworkConfig",
    "TrainConfig",
    "backtest",
    "load_qlib_policy",
    "result_table",
    "train",
]
