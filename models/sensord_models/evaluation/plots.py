"""An evaluation's results, as one figure."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from sensord.files import replacing
from sensord_models.evaluation.measures import ROC_FALSE_ALARMS, Measures
from sensord_models.evaluation.results import Results, percent

Styles = dict[str, dict[str, Any]]


def draw(results: Results, title: str, path: Path) -> None:
    styles: Styles = {
        name: {"color": f"C{n}", "marker": marker, "markersize": 4, "linewidth": 1.2 if n else 2.2}
        for (n, name), marker in zip(enumerate(results.detectors), itertools.cycle("os^vDPX*"))
    }
    figure = Figure(figsize=(13, 7.6) if results.by_snr else (10, 4.6), layout="constrained")
    if results.by_snr:
        (own, equal, roc), (alarms, detect, release) = figure.subplots(2, 3)
        _against_snr(own, results, styles, lambda m: m.detection.share)
        _against_snr(equal, results, styles, lambda m: m.equal_detection)
        _against_snr(detect, results, styles, lambda m: m.detect_windows)
        _against_snr(release, results, styles, lambda m: m.release_windows)
        if np.isnan([line.get_ydata() for line in equal.lines]).all():
            _explain(equal, "Too few idle windows for this rate")
        _detection_axis(own, "At each detector's own threshold")
        _detection_axis(equal, f"At equal false alarms, {percent(results.false_alarm)}")
        for axes, name in (detect, "Delay to detect"), (release, "Delay to release"):
            top = max(1, axes.get_ylim()[1])
            axes.set(title=name, ylabel="Windows, mean over bursts found", ylim=(-top / 50, top))
    else:
        roc, alarms = figure.subplots(1, 2)
    _roc(roc, results, styles)
    _false_alarms(alarms, results, styles)
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    handles = [Line2D([], [], label=name, **style) for name, style in styles.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=4, frameon=False)
    figure.suptitle(title, parse_math=False, wrap=True)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=110)


def _against_snr(
    axes: Axes, results: Results, styles: Styles, figure: Callable[[Measures], float]
) -> None:
    for name, style in styles.items():
        values = [figure(row[name]) for row in results.by_snr.values()]
        axes.plot(list(results.by_snr), values, **style)
    axes.set_xlabel("SNR per antenna (dB)")
    axes.locator_params(axis="x", nbins=6, steps=[1, 2, 4, 5, 10])


def _explain(axes: Axes, why_empty: str) -> None:
    axes.text(0.5, 0.5, why_empty, ha="center", transform=axes.transAxes)
    axes.tick_params(labelbottom=False)


def _detection_axis(axes: Axes, title: str) -> None:
    axes.set(title=title, ylabel="Occupied windows found", ylim=(-0.02, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _roc(axes: Axes, results: Results, styles: Styles) -> None:
    axes.set(xscale="log", xlabel="Share of idle windows called occupied")
    for name, measures in results.focus.items():
        axes.plot(ROC_FALSE_ALARMS, measures.roc, markevery=4, **styles[name])
    if all(np.isnan(measures.roc).all() for measures in results.focus.values()):
        axes.set_xlim(ROC_FALSE_ALARMS[0], 1)
        _explain(axes, "Needs whole windows both occupied and idle")
    axes.axvline(results.false_alarm, color="grey", linestyle=":")
    snr_db = results.focus_snr_db
    _detection_axis(axes, "ROC" if snr_db is None else f"ROC at {snr_db:g} dB")


def _false_alarms(axes: Axes, results: Results, styles: Styles) -> None:
    for place, (name, measures) in enumerate(results.as_given.items()):
        rate = measures.false_alarms
        reach = [[rate.share - rate.low], [rate.high - rate.share]]
        axes.errorbar(rate.share, place, xerr=reach, capsize=3, clip_on=False, **styles[name])
    axes.axvline(results.false_alarm, color="grey", linestyle=":")
    axes.set_yticks(range(len(styles)), list(styles), fontsize=8)
    axes.set(
        title=f"False alarms{' on noise alone' * bool(results.by_snr)}",
        xlabel="Not idle, with 95% interval (dotted: setting)",
        xlim=(0, max(axes.get_xlim()[1], 1.2 * results.false_alarm)),
        ylim=(len(styles) - 0.5, -0.5),
    )
    axes.locator_params(axis="x", nbins=5)
    axes.xaxis.set_major_formatter(lambda share, _: percent(share))
