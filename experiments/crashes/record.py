"""Record a tiny run for tests/data/runs: stopped two chunks from its end, and finished.

    python -m experiments.crashes.record FOLDER ppo-train td-nexting

Record a command once for each format, with the release that brings it. Never record it again: a
name that FOLDER holds already is unpacked, for the commands after it to read.
"""

import argparse
import contextlib
import json
import shutil
import signal
import tarfile
import tempfile
from pathlib import Path

from experiments.crashes.commands import TINY, write_inputs
from jaxrl.cli import main
from jaxrl.runs import Run, on_metrics
from jaxrl.runs.checkpoints import saved_chunks
from jaxrl.runs.folder import file_digest

_RECEIPT = "commit_success.txt"  # in which orbax writes the checkpoint's whole path


def record(name: str, archive: Path) -> None:
    arguments = [*TINY[name].split(), "--no-progress", "--out", name]
    assert main(arguments) == 0
    stop_at = len(Run(name).metrics) - 2
    shutil.move(name, "finished")

    def stop(run: Run, update: int, row: dict[str, float]) -> None:
        if update == stop_at:
            signal.raise_signal(signal.SIGINT)

    with on_metrics(stop):
        assert main(arguments) == 130
    shutil.move(name, "stopped")
    pack(archive)
    shutil.rmtree("stopped")
    shutil.move("finished", name)


def pack(archive: Path) -> None:
    """Both folders, less their plots, their older checkpoints and any trace of this machine."""

    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        if member.name.endswith((".png", ".lock")):
            return None
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    with tarfile.open(archive, "x:xz") as file:
        for run in map(Run, ("stopped", "finished")):
            for older in saved_chunks(run)[:-1]:
                shutil.rmtree(run.path / "checkpoint" / str(older))
            config = run.path / "config.json"
            config.write_text(config.read_text().replace(str(Path.cwd()), "/data"))
            for receipt in run.path.rglob(_RECEIPT):
                receipt.write_text("Checkpoint commit was successful")
                if (listing := receipt.with_name("sha256.json")).exists():
                    digests = json.loads(listing.read_text()) | {_RECEIPT: file_digest(receipt)}
                    listing.write_text(json.dumps(digests))
            file.add(run.path, filter=anonymous)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("names", nargs="+", choices=TINY)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, contextlib.chdir(home):
        write_inputs(Path())
        for name in options.names:
            archive = options.folder / f"{name}.tar.xz"
            if archive.exists():
                shutil.unpack_archive(archive, "earlier", filter="data")
                shutil.move("earlier/finished", name)
            else:
                record(name, archive)
