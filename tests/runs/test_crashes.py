"""Whatever stops a run, it gets a clear message and can go on to the same result."""

import contextlib
import functools
import json
import os
import random
import resource
import shutil
import signal
import tempfile
import threading
from pathlib import Path

import pytest

import jaxrl
from experiments.crashes import kill
from jaxrl.runs import Run, checkpoints, claims, folder, on_metrics
from tests.runs import walk

pytestmark = [pytest.mark.usefixtures("home"), pytest.mark.filterwarnings("always::UserWarning")]


@pytest.fixture
def command(capsys):
    """Runs a command, checks its status, and returns what it wrote to stderr."""

    def run(arguments, status=0):
        assert walk.main(arguments.split()) == status
        return capsys.readouterr().err

    return run


def at_update(number, action):
    return on_metrics(lambda run, update, row: update == number and action())


def stop(command, number=signal.SIGINT):
    with at_update(3, lambda: signal.raise_signal(number)):
        return command("random walk --out cut", 130)


@functools.cache
def untouched():
    with tempfile.TemporaryDirectory() as home, contextlib.chdir(home):
        Path("steps.txt").write_text(walk.STEPS)
        return kill.outcome(walk.WORKFLOW.start(walk.WalkConfig()))


def assert_goes_on(command, but_for=()):
    """Returns the warnings of the resume."""
    said = command("resume cut")
    assert kill.outcome(Run("cut")) == {k: v for k, v in untouched().items() if k not in but_for}
    return said


@contextlib.contextmanager
def file_size_limit(size):
    """As good as a full disk, for this process alone."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with contextlib.ExitStack() as stack:
        stack.callback(resource.setrlimit, resource.RLIMIT_FSIZE, limits)
        yield lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))


@pytest.mark.slow
def test_kills_at_random_moments_lose_nothing(command, home):
    Path("steps.txt").write_text("1\n" * 12)
    command("random walk --out whole")
    arguments = walk.main, ["random", "walk"], Run("whole"), home / "cut", random.Random(0)
    assert len(kill.trial(*arguments)) >= 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_and_termination_save_and_say_how_to_go_on(command, number):
    assert stop(command, number=number) == "jaxrl: stopped; go on with: jaxrl resume cut\n"
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    assert checkpoints.saved_chunks(Run("cut"))[-1] == 3
    assert not assert_goes_on(command)


def test_ctrl_c_in_the_report_gives_a_command_that_a_shell_takes(monkeypatch):
    monkeypatch.setattr(walk.WORKFLOW, "report", lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt, match="go on with: jaxrl resume 'my run'"):
        walk.WORKFLOW.start(walk.WalkConfig(out="my run"))


def test_a_second_process_is_kept_out(command):
    said = []

    def intrude():  # the lock is between open files, so one process can play both
        for arguments in ("resume cut", "random walk --out cut"):
            thread = threading.Thread(target=lambda text=arguments: said.append(command(text, 1)))
            thread.start()
            thread.join()

    with at_update(2, intrude):
        command("random walk --out cut")
    assert "cut is in use by another process" in said[0] and "already holds a run" in said[1]
    assert_goes_on(command)


@pytest.mark.parametrize("room", [10, 10_000], ids=["for no row", "for no checkpoint"])
def test_a_full_disk_keeps_what_was_saved(command, room):
    with file_size_limit(room) as fill, pytest.MonkeyPatch.context() as patch:
        append = folder.append_metrics
        patch.setattr(
            folder,
            "append_metrics",
            lambda run, row: (row["update"] == 3 and fill(), append(run, row)),
        )
        said = command("random walk --out cut", 1)
    assert said.count("\n") == 1 and "File too large" in said
    assert "Make room for cut, then go on with: jaxrl resume cut" in said
    assert {path.name for path in Path("cut/checkpoint").iterdir()} == {"1", "2"}
    assert_goes_on(command)


def test_a_start_that_fails_or_is_killed_can_be_repeated(command, monkeypatch):
    with file_size_limit(50) as fill:
        fill()
        said = command("random walk --out cut", 1)
    assert "then repeat the command" in said and not Path("cut/copy.txt").exists()

    with monkeypatch.context() as patch:  # the folder as a kill at this point would leave it
        patch.setattr(folder, "write_config", lambda *_, **__: shutil.copytree("cut", "killed"))
        command("random walk --out cut", 1)
    assert Path("killed/copy.txt").exists()
    assert "stopped before the run began; repeat its command" in command("resume killed", 1)
    command("random walk --out killed")


def test_a_folder_that_a_start_left_behind_is_cleared_too():
    run = claims.vacant_folder("cut", "job", ["policy"])
    with pytest.raises(OSError, match="full"), claims.starting(run, ["policy"]):
        (run.path / "policy" / "checkpoint").mkdir(parents=True)
        raise OSError("full")
    assert not list(run.path.iterdir())


def flip_a_bit(checkpoint):
    path = max(checkpoint.glob("*/d/*"), key=lambda path: path.stat().st_size)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    "damage",
    [
        flip_a_bit,
        lambda checkpoint: (shutil.rmtree(checkpoint), checkpoint.mkdir()),
    ],
)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(command, damage):
    stop(command)
    damage(Path("cut/checkpoint/3"))
    said = assert_goes_on(command)
    assert "cut/checkpoint/3 is damaged; using the checkpoint after update 2" in said
    assert Path("cut/checkpoint/3.damaged").is_dir()


def test_with_no_sound_checkpoint_nothing_is_touched(command):
    stop(command)
    for name in "23":
        flip_a_bit(Path("cut/checkpoint", name))
    assert "no earlier one can be read; to train again" in command("resume cut", 1)
    assert (checkpoints.saved_chunks(Run("cut")), len(Run("cut").metrics)) == ([2, 3], 3)
    shutil.rmtree("cut/checkpoint")
    assert_goes_on(command)


def test_a_finished_run_never_passes_off_an_earlier_checkpoint_as_its_result(command):
    command("random walk --out cut")
    flip_a_bit(Path("cut/checkpoint/5"))
    with pytest.raises(ValueError, match=r"5 is damaged.*after update 4, remove cut/summary\.json"):
        checkpoints.restore(Run("cut"), {})
    Path("cut/summary.json").unlink()
    assert_goes_on(command)


def test_a_run_goes_on_with_its_own_copy_of_changed_data(command):
    stop(command)
    Path("steps.txt").write_text("9\n" * 5)
    said = assert_goes_on(command)
    assert "steps.txt has changed since the run began; the run goes on with its own copy" in said


def test_a_changed_copy_is_refused(command):
    stop(command)
    original = Path("cut/copy.txt").read_text()
    Path("cut/copy.txt").write_text("9\n" * 5)
    assert "cut/copy.txt has changed since the run began; put the old" in command("resume cut", 1)
    Path("cut/copy.txt").write_text(original)
    Path("steps.txt").unlink()
    assert not assert_goes_on(command)


@pytest.mark.parametrize("data", ["steps.txt", "."])
def test_a_run_without_a_copy_finds_its_data_from_elsewhere_and_checks_it(command, home, data):
    with at_update(3, lambda: signal.raise_signal(signal.SIGINT)):
        command(f"random walk --out cut --no-copy --data {data}", 130)
    before = Path("steps.txt").stat()
    Path("steps.txt").write_text("9\n" * 6)
    assert "has changed since the run began; put the old one back" in command("resume cut", 1)
    Path("steps.txt").write_text(walk.STEPS)
    os.utime("steps.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    with contextlib.chdir("cut/checkpoint"):
        command("resume ..")
    assert_goes_on(command, but_for=["copy.txt"])


def test_a_newer_format_is_left_alone(command):
    stop(command)
    config = Run("cut").config
    Path("cut/config.json").write_text(json.dumps(config | {"format": folder.FORMAT + 1}))
    assert "upgrade jaxrl" in command("resume cut", 1)
    for load in (jaxrl.load_env, jaxrl.load_policy):
        with pytest.raises(ValueError, match=f"has format {folder.FORMAT + 1}"):
            load("cut")
    Path("cut/config.json").write_text(json.dumps(config))
    assert_goes_on(command)


def test_no_run_and_no_users_file_is_overwritten(command):
    first, second = (claims.vacant_folder(None, "job", []) for _ in range(2))
    assert (first.path.as_posix(), second.path.as_posix()) == ("runs/job-1", "runs/job-2")
    stop(command)
    assert "already holds a run; choose another --out, or go" in command("random walk --out cut", 1)
    Path("copy.txt").write_text("mine")
    assert "already holds copy.txt" in command("random walk --out .", 1)
    assert "steps.txt is a file" in command("random walk --out steps.txt", 1)
    assert Path("copy.txt").read_text() == "mine"
