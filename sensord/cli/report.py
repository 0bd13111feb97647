"""``sensord report``: occupancy over time, from a history database."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TextIO, TypeVar

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table

from sensord.cli import targets
from sensord.cli.view import plain
from sensord.errors import InputError
from sensord.files import replacing
from sensord.outputs.emitters import LISTED, channels_toml
from sensord.outputs.history import schema
from sensord.report import tables, times
from sensord.report.figures import Report, read_report
from sensord.report.page import MAX_COLUMNS, render_html
from sensord.report.spreadsheet import write_csv

MAX_INTERVALS_SHOWN = 100
MAX_PERIODS_SHOWN = 10
SHORT_S = 4 * 3600
"""At the default interval, a shorter range would make a heat map of a few columns."""

T = TypeVar("T")


def _option(flag: str, metavar: str, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, show_default=False)


def command(
    database: Annotated[Path, typer.Argument(metavar="DATABASE", help="Such as roof.sqlite.")],
    start: Annotated[
        str | None, _option("--from", "TIME", "Such as 2026-03-01 or '2026-03-01 14:30'.")
    ] = None,
    end: Annotated[
        str | None, _option("--to", "TIME", "Not included. A date alone is its first midnight.")
    ] = None,
    last: Annotated[
        str | None, _option("--last", "LENGTH", "The time up to now, such as 24h or 7d.")
    ] = None,
    interval: Annotated[
        str | None, _option("--interval", "LENGTH", "Such as 5m, 1h or 1d. Default: 15m.")
    ] = None,
    timezone: Annotated[
        str | None, _option("--timezone", "ZONE", "UTC, or like Europe/Paris. Default: local.")
    ] = None,
    csv: Annotated[
        Path | None, _option("--csv", "FILE", "Write a row for each interval and channel.")
    ] = None,
    html: Annotated[
        Path | None, _option("--html", "FILE", "Write a self-contained page with a heat map.")
    ] = None,
    channels_out: Annotated[
        Path | None,
        _option("--channels-out", "FILE", "Write the emitters as channels to watch, in TOML."),
    ] = None,
    overwrite: targets.Overwrite = False,
) -> None:
    """Report channel and band occupancy, the busy hour, events and emitters from a history.

    The database comes from `sensord run`, which may still be writing it, or from
    `sensord detect --history`. The range defaults to all that it holds.
    """
    targets.check_apart([csv, html, channels_out], schema.files_of(database))
    for path in filter(None, (csv, html, channels_out)):
        targets.check_new_file(path, overwrite)
    zone = _parse("--timezone", timezone, times.parse_zone)
    start_s = _parse("--from", start, lambda text: times.parse_time(text, zone))
    end_s = _parse("--to", end, lambda text: times.parse_time(text, zone))
    if length_s := _parse("--last", last, times.parse_length):
        if start or end:
            raise InputError("--last sets the whole range: leave out --from and --to")
        end_s = time.time()
        start_s = end_s - length_s
    if start_s is not None and end_s is not None and start_s >= end_s:
        raise InputError(f"--to {end} must be later than --from {start}")
    interval_s = _parse("--interval", interval, times.parse_length) or 900

    read = partial(read_report, database, start_s=start_s, end_s=end_s, zone=zone)
    report = pictured = read(interval_s=interval_s)
    length_s = report.total.length_s[0]
    if html and not interval and length_s < SHORT_S:
        finer_s = report.resolution_s if length_s <= MAX_COLUMNS else 60
        pictured = replace(read(interval_s=finer_s, emitters=False), heard=report.heard)
    if heard := report.heard:
        plan = partial(channels_toml, heard.found, heard.tuning, scanned=report.bounds is not None)
        _save(channels_out, lambda file: file.write(plan()))
    elif channels_out:
        raise InputError(
            f"--channels-out needs signals, and {database} has none in that range: record some "
            "with [signals] in the configuration"
        )
    _save(csv, lambda file: write_csv(report, file))
    _save(html, lambda file: file.write(render_html(pictured)))
    _print(report, every_interval=bool(interval and not (csv or html)))


def _parse(flag: str, text: str | None, parser: Callable[[str], T]) -> T | None:
    try:
        return None if text is None else parser(text)
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from None


def _save(path: Path | None, write: Callable[[TextIO], object]) -> None:
    if path:
        with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            write(file)


def _print(report: Report, every_interval: bool) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    console.print(plain(tables.title(report)), style="bold")
    console.print(tables.subtitle(report), soft_wrap=True)
    _print_table(console, tables.channel_table(report))
    if not any(report.busy_hours):
        console.print(f"No busy hour: it {tables.NO_BUSY_HOUR}.")
    if emitters := tables.emitter_table(report, LISTED):
        _print_table(console, emitters)
    count = len(report.intervals.length_s)
    if count > MAX_INTERVALS_SHOWN and not every_interval:
        console.print(f"\nTo list its {count:,} intervals, give --interval alone, or --csv.")
    elif count > 1:
        _print_table(console, tables.interval_table(report))

    settings = tables.settings_table(report)
    console.print(f"\n{settings.title}", style="bold")
    for start, end, text in settings.rows[:MAX_PERIODS_SHOWN]:
        console.print(plain(f"{start} to {end}: {text}"), soft_wrap=True)
    if more := len(settings.rows[MAX_PERIODS_SHOWN:]):
        console.print(f"and {more:,} more changes, which --html lists")


def _print_table(console: Console, table: tables.Table) -> None:
    """At its full width: a figure that is cut short or folded can be misread."""
    first, *others = table.header
    columns = [Column(first), *(Column(name, justify="right") for name in others)]
    shown = Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for row in table.rows:
        shown.add_row(*map(plain, row))
    shown.width = console.measure(shown, options=console.options.update_width(10_000)).maximum
    console.print(f"\n{table.title}", style="bold")
    if table.rows:
        console.print(shown, crop=False)
    for note in table.notes:
        console.print(note, soft_wrap=True)
