"""Released modules that have moved can still be imported by their earlier names."""

import importlib
import importlib.machinery
import sys
from types import ModuleType
from typing import Any

_RICE = "deviation", "equilibrium", "front", "outcomes", "planning", "uncertainty"
# A package's modules move with it.
MOVED = {
    "algorithms.pgmorl.weights": "core.simplex",
    "algorithms.ppo.moments": "core.moments",
    "algorithms.ppo.policy": "algorithms.policy",
    "envs.bridge.records": "readers.bridge",
    "envs.rice.calibration_files": "readers.rice.calibration",
    "envs.saoe.readers": "readers.saoe",
    "tables": "readers.tables",
    "workflows.bridge.belief_model": "analysis.bridge.belief_model",
    "workflows.bridge.imitation": "analysis.bridge.imitation",
    "workflows.bridge.supervised": "algorithms.ascent.supervised",
    "workflows.estimates": "analysis.estimates",
    "workflows.rice.ascent": "algorithms.ascent.search",
    "workflows.rice.tally": "analysis.tally",
    "workflows.td.predictors": "analysis.nexting.predictors",
    "workflows.td.robot": "envs.wanderer",
    "workflows.td.sensor_log": "readers.sensors.log",
    "workflows.td.stream": "readers.sensors.stream",
    **{f"workflows.rice.{name}": f"analysis.rice.{name}" for name in _RICE},
}


class Finder:
    """For `sys.meta_path`. It gives the very module, so that no class exists twice."""

    def find_spec(self, name: str, *_: Any) -> importlib.machinery.ModuleSpec | None:
        for old, new in MOVED.items():
            if f"{name}.".startswith(f"jaxrl.{old}."):
                target = name.replace(old, new, 1)
                return importlib.machinery.ModuleSpec(name, self, loader_state=target)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: Any) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        spec: Any = module.__spec__
        sys.modules[spec.name] = importlib.import_module(spec.loader_state)
