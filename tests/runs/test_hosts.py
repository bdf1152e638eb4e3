"""Real processes of `jax.distributed`, on the loopback address alone."""

import functools
import os
import signal
import socket
from pathlib import Path

import jax
import pytest

import jaxrl
from experiments.crashes import kill
from experiments.crashes.commands import TINY
from jaxrl.runs import Run, callbacks, checkpoints, folder, hosts, on_metrics
from tests.probes import DATA
from tests.runs import released, walk


def host(devices, stop_at, arguments):
    """One process, which gives itself a Ctrl-C at the row `stop_at`."""
    append, callbacks.can_stop = folder.append_metrics, lambda: True  # one update in a chunk

    def append_and_stop(run, row):
        append(run, row)
        if row["update"] == stop_at:
            signal.raise_signal(signal.SIGINT)

    folder.append_metrics = append_and_stop
    for name in [name for name in os.environ if "proxy" in name.lower()]:
        del os.environ[name]
    os.environ["JAX_COORDINATOR_BIND_ADDRESS"] = arguments[arguments.index("--coordinator") + 1]
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", devices)
    jax.config.update("jax_enable_compilation_cache", False)
    return walk.main(arguments)


def on_two_hosts(first, second=None, devices=1, stop_at=None):
    """Each one's status and output. Only the second gets the Ctrl-C."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        cluster = f"--coordinator 127.0.0.1:{probe.getsockname()[1]} --num-processes 2"
    logs, processes = [Path.cwd() / f"{number}.log" for number in range(2)], []
    for number, command in enumerate([first, second or first]):
        logs[number].unlink(missing_ok=True)
        main = functools.partial(host, devices, stop_at if number else None)
        arguments = f"{command} {cluster} --process-id {number}".split()
        processes.append(kill.launch(main, arguments, Path.cwd(), logs[number]))
    for process in processes:
        process.join(600)
        process.kill()
    return [(p.exitcode, log.read_text()) for p, log in zip(processes, logs, strict=True)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "devices"),
    [("ppo-train", 3), ("pgmorl-train", 1)],
    ids=["four envs on six devices", "three tasks on two devices"],
)
def test_a_run_on_two_hosts_goes_on_with_one_device_and_agrees_with_one(home, name, devices):
    first, second = on_two_hosts(f"{TINY[name]} --shard --out run", devices=devices, stop_at=3)
    assert (first[0], second[0]) == (130, 130), (first, second)
    assert "go on with: jaxrl resume run" in first[1] and "as process 0 says" in second[1]
    assert checkpoints.saved_chunks(Run("run"))[-1] == 3

    with on_metrics(lambda run, update, row: 1 / (6 - update)), pytest.raises(ZeroDivisionError):
        jaxrl.resume("run")  # less the report, which would need compiling
    _, expected = released.unpack(DATA / "runs" / "format-2" / f"{name}.tar.xz", home)
    released.assert_same_metrics(Run("run"), expected)


@pytest.mark.slow
def test_one_host_writes_and_both_resume(home):
    assert [status for status, _ in on_two_hosts("random walk", stop_at=2)] == [130, 130]
    (first, said), (second, unsaid) = on_two_hosts("resume runs/random-1")
    assert (first, second) == (0, 0) and "Saved in runs/random-1" in said and "Saved" not in unsaid
    assert [path.name for path in Path("runs").iterdir()] == ["random-1"]
    alone = walk.WORKFLOW.start(walk.WalkConfig())
    assert kill.outcome(Run("runs/random-1")) == kill.outcome(alone)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("other", "message"),
    [("resume nowhere", "process 1 failed; see its"), ("random walk --seed 1", "differ in their")],
)
def test_no_host_is_left_waiting_for_one_that_cannot_follow(home, other, message):
    (first, said), (second, _) = on_two_hosts("random walk", other)
    assert (first, second) == (1, 1) and message in said


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--coordinator auto", {"num_processes": None, "process_id": None}),
        (
            "--coordinator 127.0.0.1:9 --num-processes 2 --process-id 1",
            {"cluster_detection_method": "deactivate", "coordinator_bind_address": "127.0.0.1:9"},
        ),
        ("--coordinator 127.0.0.1", "must be HOST:PORT or auto"),
        ("--coordinator 127.0.0.1:9", "--num-processes must be a whole number"),
        ("--coordinator 127.0.0.1:9 --num-processes 2 --process-id 2", "from 0 to 1"),
    ],
)
def test_what_jax_is_told_of_the_cluster(home, monkeypatch, capsys, options, expected):
    calls = []
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **given: calls.append(given))
    assert walk.main(f"{options} resume nowhere".split()) == 1
    assert calls == [expected] if calls else expected in capsys.readouterr().err


@pytest.mark.parametrize(
    ("host", "address", "warns"),
    [
        ("node-1", "127.0.1.1", True),
        ("node-1", "192.0.2.1", False),
        ("localhost", "127.0.0.1", False),
    ],
)
def test_a_name_that_means_loopback_is_pointed_out(monkeypatch, recwarn, host, address, warns):
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **__: None)
    monkeypatch.setattr(socket, "gethostbyname", {host: address}.get)
    hosts.join(f"{host}:7777", 2, 0)
    assert any("no other host can reach it" in str(each.message) for each in recwarn) == warns
