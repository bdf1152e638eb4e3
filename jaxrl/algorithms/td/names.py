"""The TD learners by the names that the commands give them."""

import typing
from typing import Any, Literal

from jaxrl.algorithms import td
from jaxrl.algorithms.td.learner import TDLearner
from jaxrl.core.checks import check_choice

LearnerName = Literal["autostep", "swift", "td", "true-online", "gtd", "tdrc"]
LABELS = {
    "autostep": "Autostep TD(λ)",
    "swift": "SwiftTD",
    "td": "TD(λ)",
    "true-online": "true online TD(λ)",
    "gtd": "GTD(λ)",
    "tdrc": "TDRC",
}
_FIXED = {"td": td.TD, "true-online": td.TrueOnlineTD, "gtd": td.GTD, "tdrc": td.TDRC}


def named(
    name: str, alpha: float, mu: float = 0.01, init_normalizer: float = 0.0, **settings: Any
) -> TDLearner:
    """`alpha` is its fixed or first step size. Only Autostep reads `mu` and `init_normalizer`."""
    check_choice("the learner", name, typing.get_args(LearnerName))
    if name == "autostep":
        return td.AutostepTD(init_alpha=alpha, mu=mu, init_normalizer=init_normalizer, **settings)
    if name == "swift":
        return td.SwiftTD(init_alpha=alpha, **settings)
    return _FIXED[name](alpha=alpha, **settings)
