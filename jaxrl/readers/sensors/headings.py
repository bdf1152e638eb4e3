"""What a heading says of its column. Only the cells can confirm it."""

import re

from jaxrl.readers.tables.layout import heading_key

_UNIT = r"[mnuµμ]?s|[mnu]?secs?|(?:milli|micro|nano)?sec(?:ond)?s?"
_LONG_UNIT = r"mins?|minutes|h|hrs?|hours|days"
_TIME = (
    r"time|stamp|date|yyyymmdd|epoch|elapsed|millis|micros|uptime"
    r"|zeit|datum|fecha|hora|heure|时间|日期"
)
_QUALIFIER = (
    r"unix|utc|gmt|local|gps|sys(?:tem)?|host|ros|field|header|rel(?:ative)?|abs|sim|start|end"
    r"|decimal|uhr|mess"
)
_FILLER = rf"(?:{_QUALIFIER}|{_UNIT}|{_LONG_UNIT})"

# Each is matched against a heading's letters, less any unit in brackets.
TIME = re.compile(rf"{_FILLER}{{0,3}}(?:(?:{_TIME}){_FILLER}{{0,3}}){{1,3}}")
MAYBE_TIME = re.compile(rf"ts?(?:{_UNIT})?|{_UNIT}|minutes|hours|days?|years?")
COUNTER = re.compile(
    r"(?:field)?(?:header)?(?:index|idx|sample|step|frame|row(?:names)?|seq|record|entry|scan|tick|no|nr|id|unnamed0)"
    r"(?:no|nr|num|number|id|index)?"
)
HOUR_AND_MINUTE = re.compile(r"hour(?:min(?:ute)?)?|hhmm(?:ss)?")
LABEL = re.compile(r"(?:sensor|station|device|node|channel|site|mote|entity)(?:id|no|name)?")
PARTS = {
    "year": re.compile(r"year|yr|yy|yyyy"),
    "month": re.compile(r"month|mon?|mm"),
    "day": re.compile(r"day|dy|dd"),
    "day of year": re.compile(r"doy|dayofyear|j(?:ulian)?day"),
    "hour": re.compile(r"hour|hr|hh"),
    "minute": re.compile(r"minute|min|mn|mi|mm"),
    "second": re.compile(r"second|sec|ss"),
}


def is_headed(name: str, kind: re.Pattern[str]) -> bool:
    letters = re.sub(r"[(\[].*|[\W_]", "", heading_key(name[:80]))
    # A lone capital T is a temperature.
    return kind.fullmatch(letters) is not None and (name != "T")
