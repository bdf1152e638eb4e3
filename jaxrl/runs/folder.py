"""The folder in which a run keeps its settings and results."""

import csv
import dataclasses
import hashlib
import importlib.metadata
import io
import itertools
import json
import math
import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jaxrl
from jaxrl.core.errors import InputError
from jaxrl.core.files import replacing
from jaxrl.core.files import sync as sync  # released programs import it from here
from jaxrl.runs.migrations import migrated

FORMAT = 2
STARTING = ".starting"  # a file that is there until config.json is
_PACKAGES = ("jax", "jaxlib", "numpy", "flax", "optax", "orbax-checkpoint")

Row = dict[str, float]


@dataclasses.dataclass(frozen=True)
class Run:
    """A run folder, as workflows return it. `Run(path)` opens an earlier one."""

    path: Path

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", Path(self.path).expanduser())

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def config(self) -> dict[str, Any]:
        """`config.json`: the command, its settings, and format and package versions."""
        if not (self.path / "config.json").is_file():
            if (self.path / STARTING).exists():
                raise InputError(f"{self.path} stopped before the run began; repeat its command")
            raise InputError(f"{self.path} is not a run folder: it has no config.json")
        config = self._read_json("config.json")
        numbered = isinstance(config.get("format"), int)
        if numbered and config["format"] > FORMAT:
            raise InputError(
                f"{self.path} has format {config['format']}, but jaxrl {jaxrl.__version__} reads "
                f"formats up to {FORMAT}; upgrade jaxrl"
            )
        if not numbered or "settings" not in config:
            raise InputError(f"{self.path / 'config.json'} was not written by jaxrl")
        return migrated(config)

    @property
    def metrics(self) -> list[Row]:
        """The rows of `metrics.csv`. An empty cell is NaN."""
        return read_metrics(self)

    @property
    def finished(self) -> bool:
        return (self.path / "summary.json").is_file()

    @property
    def summary(self) -> dict[str, Any]:
        """`summary.json`, which only a finished run has."""
        if not self.finished:
            raise InputError(f"{self.path} is unfinished; go on with: {resume_command(self)}")
        return self._read_json("summary.json")

    def _read_json(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.path / name).read_bytes()))
        except (ValueError, TypeError) as error:
            raise InputError(f"{self.path / name} is damaged: {error}") from None


def resume_command(run: Run) -> str:
    """All that it takes to go on: a command, or a call where that needs the user's own objects."""
    try:
        config = run.config
    except InputError:
        config = {"given": {}}
    own = {part: x["is"]["class"] for part, x in config["given"].items() if not x["built_in"]}
    command = f"jaxrl resume {shlex.quote(str(run.path))}"
    if own.keys() == {"env"} and config.get("env_reference"):
        return f"{command} --env {shlex.quote(config['env_reference'])}"
    arguments = "".join(f", {part}={name}(...)" for part, name in own.items())
    return f"jaxrl.resume({str(run.path)!r}{arguments}) in Python" if own else command


def write_config(run: Run, command: str, settings: Mapping[str, Any], **facts: Any) -> None:
    versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
    config = {
        "format": FORMAT,
        "command": command,
        "versions": {"jaxrl": jaxrl.__version__, **versions},
        "float64": jax.enable_x64.value,
        **facts,
        "settings": settings,
    }
    _write_whole(run.path / "config.json", _json_text(config))


def write_summary(run: Run, summary: Mapping[str, Any]) -> None:
    """Write this last: it marks the run as finished. NaN becomes null, as strict JSON needs."""
    strict = json.loads(_json_text(summary), parse_constant=lambda _: None)
    _write_whole(run.path / "summary.json", _json_text(strict))


def read_metrics(run: Run, count: int | None = None) -> list[Row]:
    """The first `count` rows, or all. Later ones may have been cut off in mid-line by a crash."""
    path = run.path / "metrics.csv"
    lines = _text(path).split("\n")[:-1] if path.exists() else []
    try:
        rows = [
            {name: json.loads(cell or "NaN") for name, cell in row.items()}
            for row in itertools.islice(csv.DictReader(lines), count)
        ]
    except (ValueError, TypeError):
        raise InputError(f"{path} is damaged: a cell is not a number") from None
    if count is not None and len(rows) < count:
        raise InputError(f"{path} has {len(rows)} rows, but the checkpoint is at row {count}")
    return rows


def rewrite_metrics(run: Run, rows: list[Row]) -> None:
    _write_whole(
        run.path / "metrics.csv", _csv_text(rows, list(dict.fromkeys(itertools.chain(*rows))), True)
    )


def append_metrics(run: Run, *rows: Row) -> None:
    """Each value goes under its own name. A new name adds a column, empty in the earlier rows."""
    path = run.path / "metrics.csv"
    with path.open("a+", encoding="utf-8", newline="") as file:
        file.seek(0)
        columns = next(csv.reader(file), [])
        if {*itertools.chain(*rows)} <= {*columns}:
            file.write(_csv_text(rows, columns, header=False))
            return
    rewrite_metrics(run, [*read_metrics(run), *rows])


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")  # a spreadsheet adds the mark


def _csv_text(rows: Sequence[Row], columns: list[str], header: bool) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([columns] if header and rows else [])
    for row in rows:
        values = (row.get(name, math.nan) for name in columns)
        writer.writerow("" if math.isnan(value) else json.dumps(value) for value in values)
    return text.getvalue()


def _json_text(content: Mapping[str, Any]) -> str:
    def plain(value: Any) -> Any:
        return os.fspath(value) if isinstance(value, os.PathLike) else np.asarray(value).tolist()

    return json.dumps(content, indent=2, default=plain) + "\n"


def _write_whole(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())
