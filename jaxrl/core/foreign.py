"""What to tell someone who passes an env of another library. None of them is imported."""

from typing import Any

_ADAPT = "wrap it with jaxrl.adapters."
# By the package of any of its classes. PettingZoo and MO-Gymnasium build on Gymnasium.
_REMEDIES = {
    "pettingzoo": "no adapter takes PettingZoo's envs (jaxrl.adapters.to_pettingzoo goes the other "
    "way), so subclass jaxrl.Env, or use jaxrl.adapters.from_pgx for a board game",
    "pgx": f"{_ADAPT}from_pgx(env)",
    "gymnax": f"{_ADAPT}from_gymnax(env, params)",
    "gymnasium": "give a function that makes one to jaxrl.adapters.from_gymnasium(make_env)",
}


def not_an_env(given: Any) -> str:
    """Why `given` is no env, and what to do."""
    if isinstance(given, str):
        return f"env must be an env, not its name: use jaxrl.make({given!r})"
    if isinstance(given, tuple) and given:  # gymnax.make returns the env with its parameters
        given = given[0]
    kind = given if isinstance(given, type) else type(given)
    packages = {base.__module__.partition(".")[0] for base in kind.__mro__}
    for package, remedy in _REMEDIES.items():
        if package in packages:
            return f"{kind.__name__} is an env of {package}, not of jaxrl; {remedy}"
    if given is kind:
        return f"env must be an instance, not the class {kind.__name__}; call it first"
    return f"env must be a jaxrl env, as from jaxrl.make, not {given!r}"
