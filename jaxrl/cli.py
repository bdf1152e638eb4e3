"""The command line: arguments to workflows."""

import argparse
import contextlib
import dataclasses
import gc
import io
import os
import re
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO

import jaxrl
from jaxrl.interrupts import handling_signals
from jaxrl.workflows.commands import installed


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    parser, owns_process = _parser(), arguments is None
    if owns_process:
        sys.stdout, sys.stderr = _harmless(sys.stdout), _harmless(sys.stderr)
    cluster, arguments = _cluster_parser().parse_known_args(arguments)
    if cluster.coordinator is None and (cluster.num_processes, cluster.process_id) != (None, None):
        parser.error("--num-processes and --process-id need --coordinator")
    chosen, options = parser.parse_known_args(arguments)
    if chosen.command == "resume" and options:
        parser.error(f"resume takes its settings from the folder, not {' '.join(options)}")
    try:
        with warnings.catch_warnings(), handling_signals(may_exit=owns_process):
            warnings.showwarning = _show_warning
            gc.set_threshold(50_000)  # imports and tracing make many objects, and little garbage
            _cache_compilations()
            if cluster.coordinator is not None:
                _join(cluster)
            if chosen.command == "resume":
                jaxrl.resume(chosen.folder, env=chosen.env)
            else:
                _start(chosen.command, options)
    except jaxrl.InputError as error:
        print(f"jaxrl: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as interrupt:
        print(f"jaxrl: {str(interrupt) or 'stopped'}", file=sys.stderr)
        return 130
    return 0


class _Pipe(io.FileIO):
    """Drops what it is given once its reader has gone, as `head` does."""

    def write(self, data: Any) -> int:
        with contextlib.suppress(BrokenPipeError):
            return super().write(data)
        return len(data)


def _harmless(stream: TextIO) -> TextIO:
    """`stream`, on which printing cannot end a run before its results are saved."""
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    stream.reconfigure(errors="backslashreplace")
    if stream.isatty() or stream not in (sys.__stdout__, sys.__stderr__):
        return stream
    pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(pipe, stream.encoding, stream.errors, line_buffering=True)


def _parser() -> argparse.ArgumentParser:
    """Picks the command only: its options need its dataclass, and with that JAX."""
    commands = installed()
    helps = {name: command.help for name, command in commands.items()}
    helps["resume DIR"] = "finish a run from its newest checkpoint"
    listing = "\n".join(f"  {name:<17}{text}" for name, text in helps.items())
    parser = argparse.ArgumentParser(
        prog="jaxrl",
        usage="jaxrl COMMAND [OPTIONS]",
        description=f"{jaxrl.__doc__}\n\ncommands:\n{listing}",
        epilog="For a command's options: jaxrl rice train --help",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        parents=[_cluster_parser()],
    )
    parser.add_argument("--version", action="version", version=jaxrl.__version__)
    subjects = parser.add_subparsers(
        required=True, prog="jaxrl", metavar="COMMAND", help=argparse.SUPPRESS
    )
    verbs = {}
    for name, command in commands.items():
        subject, verb = name.split()
        if subject not in verbs:
            verbs[subject] = subjects.add_parser(subject).add_subparsers(required=True)
        verbs[subject].add_parser(verb, help=command.help, add_help=False).set_defaults(
            command=name
        )
    resume = subjects.add_parser("resume", description=helps["resume DIR"])
    resume.add_argument("folder", metavar="DIR")
    resume.add_argument("--env", "--protocol", help="as at the start, if it is one of your own")
    resume.set_defaults(command="resume")
    return parser


def _cluster_parser() -> argparse.ArgumentParser:
    """These options belong to a launch, not to a run, so `resume` takes them too."""
    parser = argparse.ArgumentParser(prog="jaxrl", add_help=False, allow_abbrev=False)
    group = parser.add_argument_group("several hosts, for a command with --shard or its resume")
    group.add_argument(
        "--coordinator",
        metavar="HOST:PORT",
        help="process 0's, as the others reach it; or auto on Slurm or a TPU pod",
    )
    group.add_argument(
        "--num-processes", type=int, metavar="N", help="one a host; on Slurm, one a GPU"
    )
    group.add_argument("--process-id", type=int, metavar="ID", help="this one's, from 0")
    return parser


def _join(cluster: argparse.Namespace) -> None:
    import jax

    from jaxrl.runs import hosts

    jax.config.update("jax_enable_preemption_service", False)  # it would take SIGTERM for itself
    hosts.join(cluster.coordinator, cluster.num_processes, cluster.process_id)


def _start(command: str, options: list[str]) -> None:
    import tyro

    workflow = installed()[command].load()
    if hasattr(workflow, "config_type"):
        workflow.start(_settings(workflow, command, options))
    else:
        tyro.cli(workflow, prog=f"jaxrl {command}", args=options)


def _settings(workflow: Any, command: str, options: list[str]) -> Any:
    import tyro

    parser = argparse.ArgumentParser(f"jaxrl {command}", add_help=False, allow_abbrev=False)
    for name in workflow.leading_settings:
        flags = dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"])
        parser.add_argument(*flags, default=argparse.SUPPRESS)
    kind, default = workflow.config_type, tyro.MISSING_NONPROP
    if workflow.leading_settings:
        default = _with_switches(workflow.defaults(**vars(parser.parse_known_args(options)[0])))
        kind = type(default)
    markers = (tyro.conf.OmitArgPrefixes,)
    return tyro.cli(kind, prog=parser.prog, args=options, default=default, config=markers)


def _with_switches(config: Any) -> Any:
    """`config` with a yes or no for `normalize_observations`, which is a switch here."""
    if not dataclasses.is_dataclass(config) or isinstance(config, type):
        return config
    fields = {
        name: None if name == "_preset" else _with_switches(x) for name, x in vars(config).items()
    }
    if fields.get("normalize_observations", False) is None:
        fields["normalize_observations"] = getattr(config, "_is_unit_free", True)
    return dataclasses.replace(config, **fields)


def _cache_compilations() -> None:
    import jax
    import platformdirs

    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("jaxrl"))
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    """The compilation cache only saves time, so its faults are mended or passed over."""
    fault = re.match(r"Error (\w+) persistent compilation cache entry for '(\w+)'", str(message))
    if not fault:
        print(f"jaxrl: warning: {message}", file=sys.stderr)
    elif fault[1] == "reading":  # JAX would never write over it
        import jax

        for entry in Path(jax.config.values["jax_compilation_cache_dir"]).glob(f"{fault[2]}-*"):
            with contextlib.suppress(OSError):
                entry.unlink()
