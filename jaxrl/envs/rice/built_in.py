"""The calibrations that come with the package."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl.envs.rice.calibration import PARAMETERS, Calibration, calibration_of

BUILT_IN = {
    f"{count}-regions": Path(__file__).parent / "data" / f"regions_{count}.csv"
    for count in (3, 7, 20, 27)
}
STANDARD = "27-regions"


def built_in_calibration(name: str = STANDARD) -> Calibration:
    text = BUILT_IN[name].read_text(encoding="utf-8").splitlines()
    (_, *keys), *rows = np.loadtxt(text[1:], str, delimiter=",", quotechar='"').tolist()
    defaults = {parameter.key: parameter.default for parameter in PARAMETERS.values()}
    regions = {
        region: defaults | dict(zip(keys, map(float, cells), strict=True))
        for region, *cells in rows
    }
    return jax.tree.map(jnp.asarray, calibration_of(regions))
