"""``sensord reproduce``: the paper's experiment."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from sensord.errors import InputError
from sensord.frames import MAX_ANTENNAS, MAX_WINDOW, MIN_WINDOW
from sensord_models.paper.plan import QUICK, Design
from sensord_models.paper.results import CaseResult

MAX_SNR_DB = 40


def command(
    folder: Annotated[
        Path | None,
        typer.Argument(
            metavar="FOLDER", help="For the results. Default: paper-full, or paper-quick."
        ),
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Only 5 and 10 antennas, at three SNRs: 2 minutes.")
    ] = False,
    antennas: Annotated[
        list[int] | None,
        typer.Option(metavar="M", min=1, max=MAX_ANTENNAS, help="Repeatable. Default: 10, 20, 40."),
    ] = None,
    snr: Annotated[
        list[float] | None,
        typer.Option(metavar="DB", help="Per antenna. Repeatable. Default: -20 to 0."),
    ] = None,
    window: Annotated[
        int, typer.Option(metavar="N", min=MIN_WINDOW, max=MAX_WINDOW, help="Samples per matrix.")
    ] = Design.window,
    epochs: Annotated[int, typer.Option(metavar="N", min=1, help="Of training.")] = Design.epochs,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Of data and training.")] = 0,
    ablation: Annotated[bool, typer.Option(help="Also vary the training, as in the paper.")] = True,
) -> None:
    """Run the experiment of "CM-LSTM Based Spectrum Sensing" (Chen, Wu and Ren, 2022).

    Writes results.csv, plots, and for each antenna count a model that --model accepts. The whole
    experiment takes about 15 minutes. Run the same command again to resume it.
    """
    for value in snr or ():
        if not abs(value) <= MAX_SNR_DB:
            raise InputError(f"--snr {value:g}: give a value from -{MAX_SNR_DB} to {MAX_SNR_DB} dB")
    base = QUICK if quick else Design()
    plan = replace(
        base,
        antennas=sorted(set(antennas or base.antennas)),
        snrs_db=sorted(set(snr or base.snrs_db)),
        window=window,
        epochs=epochs,
        seed=seed,
        ablation=ablation,
    )
    try:
        from sensord_models.paper import plots
        from sensord_models.paper.experiment import Experiment
    except ModuleNotFoundError as error:
        raise InputError(
            f"reproduce needs the train extra, and {error.name} is missing: in sensord's folder, "
            'run pip install ".[train]"'
        ) from error

    experiment = Experiment(plan, folder or Path("paper-quick" if quick else "paper-full"))
    cases, pending = plan.cases(), experiment.pending()
    columns = TextColumn("{task.description:<42}"), BarColumn(), MofNCompleteColumn()
    with Progress(*columns, TimeElapsedColumn(), console=Console(stderr=True)) as progress:
        task = progress.add_task("", total=len(cases), completed=len(cases) - len(pending))
        for case in pending:
            doing = f"M = {case.antennas}, {case.snr_db:g} dB: {case.label}"
            progress.update(task, description=doing)
            experiment.measure(case)
            progress.advance(task)
        progress.update(task, description="Done")

    Console().print(_table([experiment.results[case] for case in plan.headline()]))
    figures = plots.draw(plan, experiment.results, experiment.folder)
    for path in experiment.results.path, *figures, *filter(None, map(experiment.model_path, cases)):
        print(path)


def _table(rows: list[CaseResult]) -> Table:
    title = f"Validation rows, M = {rows[0].antennas}, {rows[0].snr_db:g} dB"
    table = Table("Method", "Detection", "False alarm", "Accuracy", title=title, box=None)
    if any(row.paper_accuracy for row in rows):
        table.add_column("Paper's accuracy")
    for row in rows:
        scores = (f"{score:.3f}" for score in (row.detection, row.false_alarm, row.accuracy))
        published = [f"{row.paper_accuracy:.2f}"] if row.paper_accuracy else []
        table.add_row(row.case.label, *scores, *published)
    return table
