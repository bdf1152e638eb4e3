"""A released path to `jaxrl.analysis.estimates`."""

from jaxrl.analysis.estimates import Estimate as Estimate
from jaxrl.analysis.estimates import estimate_mean as estimate_mean
