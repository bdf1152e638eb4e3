"""The order-execution commands, a policy on a live day, and qlib's policies and result columns."""

from jaxrl.workflows.saoe.analyzing import AnalyzeConfig, analyze
from jaxrl.workflows.saoe.backtesting import BacktestConfig, backtest
from jaxrl.workflows.saoe.calibrating import CalibrateConfig, calibrate
from jaxrl.workflows.saoe.live import LiveOrder, next_quantity
from jaxrl.workflows.saoe.qlib_policy import load_qlib_policy
from jaxrl.workflows.saoe.results import fills_table, result_table
from jaxrl.workflows.saoe.training import TrainConfig, train
from jaxrl.workflows.training import NetworkConfig

__all__ = [
    "AnalyzeConfig",
    "BacktestConfig",
    "CalibrateConfig",
    "LiveOrder",
    "NetworkConfig",
    "TrainConfig",
    "analyze",
    "backtest",
    "calibrate",
    "fills_table",
    "load_qlib_policy",
    "next_quantity",
    "result_table",
    "train",
]
