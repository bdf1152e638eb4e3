"""The robots: Gymnasium's model files, as they are or with the changes that PGMORL made to them."""

import functools
import importlib.resources
from typing import Any
from xml.etree import ElementTree

from jaxrl.core.extras import require

# For each file: the elements to change, by XPath, and their new attributes. Contact margins are
# halved because MuJoCo now adds those of two geoms, where it used to take the larger.
_EDITS: dict[str, dict[str, dict[str, str]]] = {
    "ant": {"default/geom": {"margin": "0.005"}, "actuator/motor": {"gear": "100"}},
    "half_cheetah": {},
    "hopper": {
        "default/geom": {"margin": "0.0005"},
        "default/joint": {"damping": "40", "limited": "false"},
        "actuator/motor": {"ctrlrange": "-2 2"},
        "actuator/motor[@joint='foot_joint']": {"ctrlrange": "-4 4", "gear": "300"},
    },
    "humanoid": {"default/geom": {"margin": "0.0005"}},
    "swimmer": {"actuator/motor": {"gear": "300"}},
    "walker2d": {"default/joint": {"damping": "3"}, "default/geom": {"density": "1500"}},
}


@functools.cache
def load_model(robot: str, edited: bool = True) -> Any:
    """The `mujoco.MjModel` of `robot`, PGMORL's if `edited`. It is shared: change only a copy."""
    mujoco = require("mujoco", "mujoco")
    assets = importlib.resources.files(require("gymnasium", "mujoco")) / "envs/mujoco/assets"
    root = ElementTree.fromstring((assets / f"{robot}.xml").read_bytes())
    for path, attributes in _EDITS[robot].items() if edited else ():
        for element in root.iterfind(path):
            element.attrib.update(attributes)
    # MuJoCo has deprecated this attribute, and would write a warning into the user's folder.
    total_mass = next(root.iter("compiler")).attrib.pop("settotalmass", None)
    model = mujoco.MjModel.from_xml_string(ElementTree.tostring(root, "unicode"))
    if total_mass is not None:
        mujoco.mj_setTotalmass(model, float(total_mass))
        mujoco.mj_setConst(model, mujoco.MjData(model))
    # One robot is one island, so the search for islands only takes time.
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_ISLAND)
    return model
