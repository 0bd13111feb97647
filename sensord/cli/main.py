"""The ``sensord`` command. Only the subcommand in use is imported, so that each starts quickly."""

import errno
import logging
import os
import sys
import warnings
from importlib import import_module
from importlib.metadata import version
from typing import Annotated, NoReturn

import typer

from sensord.cli import memory
from sensord.cli.streams import open_closed_streams, write_utf_8
from sensord.errors import InputError, SensordError

COMMANDS = {
    "run": "Run the sensor: IQ in, decisions out on ZeroMQ.",
    "detect": "Analyse a recording.",
    "scan": "Survey a range that is wider than the radio.",
    "watch": "Show one sensor or several, live.",
    "check": "Validate a configuration without opening a radio.",
    "compile": "Compile a configuration's kernels ahead of its start.",
    "report": "Occupancy over time, from a history database.",
    "simulate": "Write a simulated scene as annotated SigMF.",
    "record": "Record a radio to SigMF.",
    "calibrate": "Measure a receiver's background.",
    "train": "Fit a detection model.",
    "evaluate": "Measure detectors side by side.",
    "reproduce": "Run the CM-LSTM paper's experiment.",
    "keys": "Make a key pair for encrypted ZeroMQ.",
}
"""Each is the function ``command`` in the module of that name."""
_LIGHT = ("watch", "keys", "report")
"""These load no kernels."""

_SYSLOG_PRIORITY = {logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}
_EXHAUSTED = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE, errno.ENFILE)
_BAD_PATH = (errno.EACCES, errno.EISDIR, errno.ELOOP, errno.ENAMETOOLONG, errno.ENOTDIR)
"""Even asking whether a file exists can raise these."""


class _Formatter(logging.Formatter):
    """One line a record: led by its priority in the journal, which keeps the time itself."""

    def __init__(self, journal: bool, timed: bool) -> None:
        super().__init__(datefmt="%H:%M:%S")
        self._journal, self._timed = journal, timed

    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        if self._journal:
            return f"<{_SYSLOG_PRIORITY.get(record.levelno, 3)}>{text}"
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        clock = f"{self.formatTime(record, self.datefmt)} " if self._timed else ""
        return clock + level + text


class _Stderr(logging.Handler):
    """Looks the stream up each time, because a live display swaps it to print above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            print(self.format(record), file=sys.stderr, flush=True)
        except OSError:
            self.handleError(record)


def in_journal(descriptor: int) -> bool:
    """Whether systemd connected this file descriptor to the journal."""
    stream = os.fstat(descriptor)
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"


def _print_version(asked: bool) -> None:
    if asked:
        print("sensord", version("sensord"))
        raise typer.Exit


def _root(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Real-time spectrum occupancy from multichannel IQ. Try `sensord run`."""


def _fail(message: str, status: int) -> NoReturn:
    print(f"{'<3>' if in_journal(2) else ''}sensord: {message}", file=sys.stderr)
    sys.exit(status)


def main(arguments: list[str] | None = None) -> None:
    open_closed_streams()
    write_utf_8()
    # The matrices are small, while each further thread reserves buffers and spins when idle.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    arguments = sys.argv[1:] if arguments is None else arguments
    chosen = next((word for word in arguments if not word.startswith("-")), None)
    handler = _Stderr()
    handler.setFormatter(_Formatter(in_journal(2), timed=chosen == "run"))
    logging.basicConfig(handlers=[handler])
    for package in ("sensord", "sensord_drivers", "sensord_models"):
        logging.getLogger(package).setLevel(logging.INFO)
    # A script's log must not depend on a cache.
    watched = chosen in ("run", "compile") or sys.stderr.isatty()
    logging.getLogger("sensord.jit.compiling").setLevel(
        logging.INFO if watched else logging.WARNING
    )
    warnings.filterwarnings("ignore", "Glyph .* missing from")  # the plot shows a box there

    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    try:
        if chosen in COMMANDS and chosen not in _LIGHT:
            memory.check_caps()
        for name, summary in COMMANDS.items():
            command = import_module(f"sensord.cli.{name}").command if name == chosen else lambda: 0
            app.command(name, short_help=summary)(command)
        app(arguments, prog_name="sensord")
    except SensordError as error:
        _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except UnicodeEncodeError as error:
        if error.encoding == "utf-8":
            raise
        _fail(f"this locale cannot name {error.object[:200]!r}: set LC_ALL=C.UTF-8", 2)
    except Exception as error:
        if shortage := memory.explain_shortage(error):
            _fail(shortage, 1)
        if isinstance(error, OSError) and error.errno in _EXHAUSTED:
            _fail(os.strerror(error.errno), 1)
        if isinstance(error, OSError) and error.errno in _BAD_PATH and error.filename:
            _fail(f"{error.filename}: {error.strerror}", 2)
        raise
    except KeyboardInterrupt:
        sys.exit(130)
