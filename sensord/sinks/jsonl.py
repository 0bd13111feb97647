"""Decisions, events or signals as JSON Lines on standard output."""

import os
import sys
from collections.abc import Sequence

from sensord.errors import SensordError
from sensord.frames import Findings
from sensord.interfaces import Sink
from sensord.messages import Message, encode_lines
from sensord.sinks.composer import Composer


class JsonLines(Sink):
    """Once its reader has gone, as `head` does, the lines are dropped.

    If it is ``alone``, with no other output to go on for, it raises BrokenPipeError instead.
    """

    def __init__(self, sensor: str, what: str, *, alone: bool) -> None:
        """``what`` is decisions, events or signals."""
        self._composer, self._what, self._alone = Composer(sensor), what, alone

    def write(self, findings: Findings) -> None:
        if self._what == "decisions":
            for batch in findings.decisions:
                self._print(self._composer.decisions(findings, batch))
        elif self._what == "events" and findings.events:
            self._print(self._composer.events(findings))
        elif self._what == "signals" and findings.signals:
            self._print(self._composer.signals(findings))

    def _print(self, messages: Sequence[Message]) -> None:
        if not print_bytes(encode_lines(messages)) and self._alone:
            raise BrokenPipeError


def print_bytes(text: bytes) -> bool:
    """Write to standard output. False if its reader has just gone."""
    try:
        sys.stdout.buffer.write(text)
        sys.stdout.buffer.flush()
    except OSError as error:
        # Python flushes again as it exits, and would then print the same error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise SensordError(f"cannot write the output: {error.strerror}") from None
        return False
    return True
