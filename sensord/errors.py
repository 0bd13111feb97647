"""Errors that a user can act on. Each message names the setting or file, and the fix."""


class SensordError(Exception):
    """A failure that is explained in one message, with no traceback. Exit status 1."""


class InputError(SensordError):
    """A mistake in the user's configuration, options or files. Exit status 2, never retried."""


class SourceError(SensordError):
    """The radio is absent or has failed. The daemon closes the source and opens it again."""


class TuneError(SensordError):
    """The radio did not reach a tuning, but still works. A scan goes on to the next."""


class EndOfStream(Exception):
    """A finite source has delivered its last block."""
