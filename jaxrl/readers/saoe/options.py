"""How to read bars: the keywords of `load_bars`."""

import dataclasses
import zoneinfo
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxrl.core.checks import check_choice, check_number
from jaxrl.core.errors import InputError
from jaxrl.envs.saoe.clock import parse_span
from jaxrl.readers.saoe.headings import HEADINGS
from jaxrl.readers.tables.dialect import Dialect


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options(Dialect):
    timezone: str | None = None
    source_timezone: str | None = None
    stamp: str | None = None
    session: Any = None
    missing: str = "fill"
    columns: Mapping[str, str] | None = None
    features: Sequence[str] | None = None
    extra_features: Sequence[str] | None = None
    volume_unit: float | None = None
    price_unit: float | None = None
    factor: float | None = None
    date_format: str | None = None
    instruments: Sequence[str] | None = None

    @classmethod
    def checked(cls, **given: Any) -> "Options":
        for name in given:
            check_choice("an option", name, [field.name for field in dataclasses.fields(cls)])
        for name in ("features", "extra_features", "instruments"):
            if given.get(name) is not None:
                given[name] = [str(each) for each in np.ravel(given[name])]
        if not isinstance(given.get("columns") or {}, Mapping):
            raise InputError("columns must map roles to headings, as in {'volume': 'count'}")
        options = cls(**given)
        if options.features and options.extra_features:
            raise InputError(
                "features replaces the standard ones, so list the extra ones there too"
            )
        check_choice("stamp", options.stamp, (None, "start", "end"))
        check_choice("missing", options.missing, ("fill", "skip"))
        for name in ("volume_unit", "price_unit", "factor"):
            if (unit := getattr(options, name)) is not None:
                check_number(name, unit, low=1e-12, high=1e12)
        for role in options.columns or ():
            check_choice("each key of columns", role, HEADINGS)
        if options.session is not None:
            parse_span("session", options.session)
        for name in ("timezone", "source_timezone"):
            zone = getattr(options, name)
            if zone is not None and str(zone) not in zoneinfo.available_timezones():
                raise InputError(f"{name} must be a zone such as 'America/New_York', not {zone!r}")
        if options.source_timezone and not options.timezone:
            raise InputError("source_timezone needs timezone, the zone of the exchange")
        return options
