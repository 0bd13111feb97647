"""The experiment's figures."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sensord.files import replacing
from sensord_models.paper.plan import METHODS, NETWORK, Case, Design
from sensord_models.paper.results import CaseResult

Table = Mapping[Case, CaseResult]


def draw(plan: Design, results: Table, folder: Path) -> list[Path]:
    """Write the figures of a finished plan as PNG files, and return their paths."""
    figures = {
        folder / "accuracy-snr.png": _against_snr(plan, results),
        folder / "accuracy-antennas.png": _against_antennas(plan, results),
        folder / "headline.png": _headline(plan, results),
    }
    for path, figure in figures.items():
        with replacing(path) as draft:
            figure.savefig(draft, dpi=100)
    return list(figures)


def _against_snr(plan: Design, results: Table) -> Figure:
    counts, snrs = sorted(plan.antennas), sorted(plan.snrs_db)
    figure, panels = _panels(len(counts))
    for axes, antennas in zip(panels, counts, strict=True):
        for method in METHODS:
            accuracy = [results[Case(antennas, snr, method)].accuracy for snr in snrs]
            _line(axes, method, snrs, accuracy)
        axes.set(title=f"M = {antennas}", xlabel="SNR per antenna (dB)")
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    panels[-1].legend(loc="lower right")
    return figure


def _against_antennas(plan: Design, results: Table) -> Figure:
    """Above the headline SNR every method is perfect, so the panels go down from there."""
    counts = sorted(plan.antennas)
    low = sorted(snr for snr in plan.snrs_db if snr <= plan.headline_snr_db)
    snrs = sorted({low[0], low[len(low) // 2], low[-1]})
    figure, panels = _panels(len(snrs))
    for axes, snr in zip(panels, snrs, strict=True):
        for method in METHODS:
            accuracy = [results[Case(antennas, snr, method)].accuracy for antennas in counts]
            _line(axes, method, counts, accuracy)
        axes.set(title=f"{snr:g} dB", xlabel="Antennas (M)", xticks=counts)
    panels[-1].legend(loc="lower right")
    return figure


def _headline(plan: Design, results: Table) -> Figure:
    rows = [results[case] for case in plan.headline()]
    figure = Figure(figsize=(7, 1.4 + 0.38 * len(rows)), layout="constrained")
    axes = figure.subplots()
    bars = {"measured": [row.accuracy for row in rows]}
    if any(row.paper_accuracy for row in rows):
        bars["paper"] = [row.paper_accuracy or 0 for row in rows]
    height = 0.8 / len(bars)
    for n, (label, values) in enumerate(bars.items()):
        places = np.arange(len(rows)) - 0.4 + height * (n + 0.5)
        drawn = axes.barh(places, values, height, label=label)
        axes.bar_label(drawn, [f"{v:.2f}" if v else "" for v in values], padding=2, fontsize=8)
    axes.axvline(0.5, color="grey", linestyle=":", label="guessing")
    axes.set_yticks(range(len(rows)), [row.case.label for row in rows])
    axes.invert_yaxis()
    title = f"M = {rows[0].antennas}, {rows[0].snr_db:g} dB"
    axes.set(title=title, xlabel="Validation accuracy", xlim=(0, 1.08))
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(1 + 3.6 * count, 3.8), layout="constrained")
    panels = list(figure.subplots(1, count, sharey=True, squeeze=False)[0])
    panels[0].set(ylabel="Validation accuracy", ylim=(0.44, 1.02))
    for axes in panels:
        axes.grid(alpha=0.3)
    return figure, panels


def _line(axes: Axes, method: str, x: list[int] | list[float], accuracy: list[float]) -> None:
    width, layer = (2.2, 3) if method == NETWORK else (1.1, 2)
    marker = "os^vDx"[METHODS.index(method)]
    axes.plot(x, accuracy, label=method, marker=marker, markersize=4, linewidth=width, zorder=layer)
