"""``sensord report``: occupancy over time, from a history database."""

import logging
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TextIO, TypeVar

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table

from sensord.cli import targets
from sensord.cli.view import printable
from sensord.emitters.table import LISTED, channels_toml
from sensord.errors import InputError
from sensord.files import replacing
from sensord.history import schema
from sensord.history.reader.excerpt import open_excerpt
from sensord.history.reader.grid import EVENTS
from sensord.history.reader.transmissions import list_transmissions
from sensord.report import summary, tables, times
from sensord.report.cautions import find_cautions, unchecked
from sensord.report.figures import Report, report_on
from sensord.report.labels import period
from sensord.report.page import render_html
from sensord.report.settings import settings_in_force
from sensord.report.spreadsheet import write_intervals, write_transmissions

log = logging.getLogger(__name__)

MAX_INTERVALS_SHOWN = 100
MAX_PERIODS_SHOWN = 10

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
        Path | None, _option("--html", "FILE", "Write the report as one page, to read or print.")
    ] = None,
    events: Annotated[
        Path | None, _option("--events", "FILE", "Write every event and signal, as CSV.")
    ] = None,
    channels_out: Annotated[
        Path | None,
        _option("--channels-out", "FILE", "Write the emitters as channels to watch, in TOML."),
    ] = None,
    overwrite: targets.Overwrite = False,
) -> None:
    """Report occupancy, the busy hour, the spectrum, events and emitters from a history.

    The database comes from `sensord run`, which may still be writing it, or from
    `sensord detect --history`. The range defaults to all that it holds.
    """
    outputs = [csv, html, events, channels_out]
    targets.check_apart(outputs, schema.files_of(database))
    for path in filter(None, outputs):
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

    with open_excerpt(database, start_s, end_s, zone) as excerpt:
        report = report_on(excerpt, interval_s, zone)
        if channels_out and not report.heard:
            raise InputError(
                f"--channels-out needs signals, and {database} has none in that range: record "
                "some with [signals] in the configuration"
            )
        _save(events, partial(write_transmissions, list_transmissions(excerpt), zone))
    counted = round(report.total.sums[EVENTS, 0, -1])
    if events and (gone := counted - report.events.count) > 0:
        log.warning("%s lacks %d of %d events: max_size_mb removed them", events, gone, counted)
    if heard := report.heard:
        plan = partial(channels_toml, heard.found, heard.search.tuning, scanned=report.scanned)
        _save(channels_out, lambda file: file.write(plan()))
    _save(csv, partial(write_intervals, report))
    _save(html, lambda file: file.write(render_html(report, by_interval=bool(interval))))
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
    cautions = find_cautions(report)
    channels = tables.channel_table(report, cautions)
    console.print(printable(summary.title(report)), style="bold")
    facts = (f"{name}: {text}" for name, text in summary.facts(report).items())
    _print_lines(console, [summary.provenance(report), *facts])
    if len(report.channels) > summary.BUSIEST:
        _print_table(console, tables.busiest_table(report, channels))
    if weaknesses := [
        *(f"{c.title}: {c.text}" for c in cautions),
        *filter(None, [unchecked(report)]),
    ]:
        console.print("\nWhat weakens these figures", style="bold")
        _print_lines(console, weaknesses)
    in_use, _ = tables.split_by_use(report, channels)
    _print_table(console, in_use if console.is_terminal else channels)
    if emitters := tables.emitter_table(report, LISTED):
        _print_table(console, emitters)
    count = len(report.intervals.length_s)
    if count > MAX_INTERVALS_SHOWN and not every_interval:
        console.print(f"\nTo list its {count:,} intervals, give --interval alone, or --csv.")
    elif count > 1:
        _print_table(console, tables.interval_table(report))

    periods = settings_in_force(report.runs)
    console.print("\nSettings in force", style="bold")
    shown = periods[:MAX_PERIODS_SHOWN]
    _print_lines(console, [f"{period(each.span, report.zone)}: {each.text}" for each in shown])
    if more := len(periods) - len(shown):
        console.print(f"and {more:,} more changes, which --html lists")


def _print_lines(console: Console, lines: list[str]) -> None:
    for line in filter(None, lines):
        console.print(printable(line), soft_wrap=True)


def _print_table(console: Console, table: tables.TextTable) -> None:
    """At its full width: a figure that is cut short or folded can be misread."""
    console.print(f"\n{table.title}", style="bold")
    if table.rows:
        first, *others = table.header
        columns = [Column(first), *(Column(name, justify="right") for name in others)]
        shown = Table(
            *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
        )
        for row in table.rows:
            shown.add_row(*map(printable, row))
        shown.width = console.measure(shown, options=console.options.update_width(10_000)).maximum
        console.print(shown, crop=False)
    _print_lines(console, table.notes)
