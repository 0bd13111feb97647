"""Running a command in this process, or under a limit in another."""

import resource
from functools import partial

import pytest

from sensord.cli.main import main


def exit_status(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(list(map(str, arguments)))
    return stopped.value.code


def sensord(line):
    """Return the exit status of ``sensord LINE``."""
    return exit_status(*line.split())


def limit(kind, value):
    """For ``preexec_fn``."""
    return partial(resource.setrlimit, kind, (value, value))
