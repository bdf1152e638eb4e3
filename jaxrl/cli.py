"""The command line: arguments to workflows."""

import argparse
import contextlib
import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import jaxrl
from jaxrl.workflows.commands import COMMANDS


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    parser = _parser()
    cluster, arguments = _cluster_parser().parse_known_args(arguments)
    if cluster.coordinator is None and (cluster.num_processes, cluster.process_id) != (None, None):
        parser.error("--num-processes and --process-id need --coordinator")
    chosen, options = parser.parse_known_args(arguments)
    if chosen.command == "resume" and options:
        parser.error(f"resume takes its settings from the folder, not {' '.join(options)}")
    try:
        with warnings.catch_warnings(), _terminating_as_ctrl_c():
            warnings.showwarning = _show_warning
            gc.set_threshold(50_000)  # imports and tracing make many objects, and little garbage
            _cache_compilations()
            if cluster.coordinator is not None:
                _join(cluster)
            if chosen.command == "resume":
                jaxrl.resume(chosen.folder)
            else:
                _start(chosen.command, options)
    except (ValueError, OSError, FloatingPointError) as error:
        notes = getattr(error, "__notes__", []) if isinstance(error, OSError) else []
        print(f"jaxrl: error: {error}", *notes, sep=". ", file=sys.stderr)
        return 1
    except KeyboardInterrupt as interrupt:
        print(f"jaxrl: {str(interrupt) or 'stopped'}", file=sys.stderr)
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    """Picks the command only: its options need its dataclass, and with that JAX."""
    helps = {name: command.help for name, command in COMMANDS.items()}
    helps["resume DIR"] = "finish a run from its newest checkpoint"
    listing = "\n".join(f"  {name:<15}{text}" for name, text in helps.items())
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
    for name, command in COMMANDS.items():
        subject, verb = name.split()
        if subject not in verbs:
            verbs[subject] = subjects.add_parser(subject).add_subparsers(required=True)
        verbs[subject].add_parser(verb, help=command.help, add_help=False).set_defaults(
            command=name
        )
    resume = subjects.add_parser("resume", description=helps["resume DIR"])
    resume.add_argument("folder", metavar="DIR")
    resume.set_defaults(command="resume")
    return parser


def _cluster_parser() -> argparse.ArgumentParser:
    """These options belong to a launch, not to a run, so `resume` takes them too."""
    parser = argparse.ArgumentParser(prog="jaxrl", add_help=False, allow_abbrev=False)
    group = parser.add_argument_group("several hosts, for a command with --shard or its resume")
    group.add_argument(
        "--coordinator", metavar="HOST:PORT", help="of process 0, or auto on Slurm or a TPU pod"
    )
    group.add_argument("--num-processes", type=int, metavar="N", help="as a rule, one a host")
    group.add_argument("--process-id", type=int, metavar="ID", help="this one's, from 0")
    return parser


def _join(cluster: argparse.Namespace) -> None:
    import jax

    from jaxrl.runs import hosts

    jax.config.update("jax_enable_preemption_service", False)  # it would take SIGTERM for itself
    hosts.join(cluster.coordinator, cluster.num_processes, cluster.process_id)


def _start(command: str, options: list[str]) -> None:
    import tyro

    workflow = COMMANDS[command].load()
    parser = argparse.ArgumentParser(f"jaxrl {command}", add_help=False, allow_abbrev=False)
    for name in workflow.leading_settings:
        parser.add_argument(f"--{name}", default=argparse.SUPPRESS)
    leading = vars(parser.parse_known_args(options)[0])
    config = tyro.cli(
        workflow.config_type,
        prog=parser.prog,
        args=options,
        default=workflow.config_type(**leading)
        if workflow.leading_settings
        else tyro.MISSING_NONPROP,
        config=(tyro.conf.OmitArgPrefixes,),
    )
    workflow.start(config)


@contextlib.contextmanager
def _terminating_as_ctrl_c() -> Iterator[None]:
    """Slurm and other schedulers send SIGTERM a little before they kill."""
    if threading.current_thread() is not threading.main_thread():  # no other receives signals
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _cache_compilations() -> None:
    import jax
    import platformdirs

    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("jaxrl"))
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"jaxrl: warning: {message}", file=sys.stderr)
