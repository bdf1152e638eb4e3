"""Online linear learning: Autostep TD(λ) and its family, tile coding, Hordes and control."""

from jaxrl.algorithms.td.autostep import AutostepTD
from jaxrl.algorithms.td.control.actor_critic import ActorCritic
from jaxrl.algorithms.td.control.features import Tiles
from jaxrl.algorithms.td.control.sarsa import Sarsa
from jaxrl.algorithms.td.diagnostics import Diagnosis
from jaxrl.algorithms.td.evaluation import Comparison, ValueFunction, evaluate_policy
from jaxrl.algorithms.td.fixed import TD, TrueOnlineTD
from jaxrl.algorithms.td.gradient import GTD, TDRC
from jaxrl.algorithms.td.horde import Horde
from jaxrl.algorithms.td.learner import Learner
from jaxrl.algorithms.td.scaling import Scaler
from jaxrl.algorithms.td.sparse import SparseAutostepTD
from jaxrl.algorithms.td.supervised import Autostep
from jaxrl.algorithms.td.swift import SwiftTD
from jaxrl.algorithms.td.tiles import TileCoder, Tilings
from jaxrl.algorithms.td.traces import Accumulating, AMax, MaxLength, Replacing
from jaxrl.algorithms.td.transition import TDInfo, Transition
from jaxrl.algorithms.td.verifier import Verdict, Verifier

__all__ = [
    "GTD",
    "TD",
    "TDRC",
    "AMax",
    "Accumulating",
    "ActorCritic",
    "Autostep",
    "AutostepTD",
    "Comparison",
    "Diagnosis",
    "Horde",
    "Learner",
    "MaxLength",
    "Replacing",
    "Sarsa",
    "Scaler",
    "SparseAutostepTD",
    "SwiftTD",
    "TDInfo",
    "TileCoder",
    "Tiles",
    "Tilings",
    "Transition",
    "TrueOnlineTD",
    "ValueFunction",
    "Verdict",
    "Verifier",
    "evaluate_policy",
]
