"""The `waveproof` command: finds the subcommand, and turns every ending into an exit code."""

import errno
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import click

from waveproof import __version__
from waveproof._collector import rare_collections
from waveproof.specs.errors import Error

EXIT_REFUSED, EXIT_INTERNAL, EXIT_INTERRUPTED, EXIT_CLOSED_PIPE = 2, 4, 130, 141
_CANNOT_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EBADF)

_COMMANDS = {
    "compile": "Compile LLVM IR, OpenCL C or HIP, and prove the result.",
    "run": "Run a kernel in the simulator.",
    "verify": "Prove or refute an object against its IR.",
    "check": "Check waits, hazards and resources, with no IR.",
    "races": "Prove that kernels have no data race, or find one.",
    "prove": "Prove the backend's rules for all inputs.",
    "fuzz": "Test the whole pipeline on random programs.",
    "asm": "Assemble GCN or RDNA text.",
    "disasm": "Print an object as text.",
    "metadata": "Print an object's HSA or PAL metadata.",
    "chips": "List the chips.",
}


class _LazyGroup(click.Group):
    """Imports a command's module only when that command is used."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"waveproof._commands.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="""\b
Examples:
  waveproof compile saxpy.ll --mcpu gfx1100 --verify -o saxpy.hsaco
  waveproof verify saxpy.ll from-llc.o
  waveproof check tuned.s --mcpu gfx1030

Exit codes: 0 done or proved, 1 refuted, 2 refused, 3 bounded or unknown, 4 internal error.""",
)
@click.version_option(__version__, message="waveproof %(version)s")
def _group() -> None:
    """An AMD GPU compiler backend that proves each compile."""


def _complain(message: str, arguments: Sequence[str]) -> None:
    placed = ": error: " in message.partition("\n")[0]
    with suppress(OSError):  # there is nowhere else to say it
        click.echo(message if placed else f"waveproof: error: {message}", err=True)
        if "--json" in arguments:
            from waveproof._commands.common import print_json

            print_json({"error": message})


def _dispatch(arguments: list[str]) -> int:
    # Click's own `main` would turn a closed pipe and Ctrl-C into 1, which here means "refuted".
    try:
        with _group.make_context("waveproof", list(arguments)) as context:
            _group.invoke(context)
    except click.exceptions.Exit as ending:
        return ending.exit_code
    except SystemExit as ending:
        return ending.code if isinstance(ending.code, int) else 0
    except click.ClickException as error:
        error.show()
        return EXIT_REFUSED
    except Error as error:
        _complain(str(error), arguments)
        return EXIT_REFUSED
    return 0


def _give_up_output() -> None:
    """Python flushes again at exit, and would complain."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def execute(arguments: list[str]) -> int:
    """Carry out a command line, and return its exit code."""
    try:
        with rare_collections():
            code = _dispatch(arguments)
        sys.stdout.flush()
    except (KeyboardInterrupt, click.Abort):
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        _give_up_output()
        return EXIT_CLOSED_PIPE
    except MemoryError:
        _complain("out of memory", arguments)
        return EXIT_REFUSED
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _CANNOT_WRITE:
            _complain(f"cannot write: {error.strerror}", arguments)
            _give_up_output()
            return EXIT_REFUSED
        if os.environ.get("WAVEPROOF_TRACEBACK"):
            import traceback

            traceback.print_exc()
        cause = f"internal error: {type(error).__name__}: {error}"
        _complain(f"{cause}\nThis is a bug. WAVEPROOF_TRACEBACK=1 shows where it is.", arguments)
        return EXIT_INTERNAL
    return code


def _fill_closed_streams() -> None:
    """Or the next file to be opened would take the number of one, and get what is printed."""
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "r" if name == "stdin" else "w"))  # noqa: SIM115


def main() -> NoReturn:
    _fill_closed_streams()
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")  # a name may be in any script
    gc.freeze()
    with rare_collections():
        code = execute(sys.argv[1:])
        if sys.argv[1:2] == ["compile"] and "waveproof._workers" not in sys.modules:
            # Nothing is left to clean up, and freeing each object takes as long as a small compile.
            with suppress(OSError):
                sys.stdout.flush()
                sys.stderr.flush()
            os._exit(code)
    sys.exit(code)
