"""A command's results on standard output."""

from sensord.sinks.jsonl import print_bytes


def print_text(text: str) -> None:
    """As UTF-8, whatever the locale. A reader that has gone, as `head` does, is no failure."""
    print_bytes(text.encode(errors="surrogateescape"))
