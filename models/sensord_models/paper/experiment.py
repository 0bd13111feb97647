"""Runs the cases of a plan, and keeps their results and networks in a folder."""

import time
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from sensord_models.paper import baselines, detector
from sensord_models.paper.data import Flattened, draw_split, flatten
from sensord_models.paper.network import train
from sensord_models.paper.plan import NETWORK, Case, Design, Recipe, ablations
from sensord_models.paper.results import CaseResult, ResultsFile


class Experiment:
    """A case's result depends on the seed and the case alone, not on what else is run."""

    def __init__(self, plan: Design, folder: Path) -> None:
        self.plan = plan
        self.folder = folder
        self.results = ResultsFile(folder, plan)
        recipe = Recipe(plan.epochs)
        self._recipes = {NETWORK: recipe, **ablations(recipe)}
        torch.set_num_threads(1)  # the order of sums, and so the result, depends on the count

    def model_path(self, case: Case) -> Path | None:
        """Where this case's network is saved, if it is one of those that are kept."""
        if case.method != NETWORK or case.snr_db != self.plan.headline_snr_db:
            return None
        return self.folder / f"paper-{case.antennas}-antennas{case.snr_db:+g}dB.safetensors"

    def pending(self) -> list[Case]:
        """The cases whose result or network the folder lacks."""
        return [
            case
            for case in self.plan.cases()
            if case not in self.results or ((path := self.model_path(case)) and not path.exists())
        ]

    def measure(self, case: Case) -> CaseResult:
        """Train the method, score it on the validation rows, and keep the result."""
        plan = self.plan
        training, validation, seed = _data_set(plan.seed, case.antennas, plan.window, case.snr_db)
        started = time.process_time()
        if recipe := self._recipes.get(case.method):
            network = train(flatten(training.matrices), training.occupied, recipe, seed)
            called = network.log_odds(flatten(validation.matrices)) > 0
        else:
            called = baselines.decide(case.method, training, validation.matrices)
        result = CaseResult(
            case.antennas,
            case.snr_db,
            case.method,
            accuracy=round(float(np.mean(called == validation.occupied)), 4),
            detection=round(float(called[validation.occupied].mean()), 4),
            false_alarm=round(float(called[~validation.occupied].mean()), 4),
            paper_accuracy=plan.published(case),
            window=plan.window,
            epochs=plan.epochs,
            seed=plan.seed,
            cpu_s=round(time.process_time() - started, 2),
        )
        if path := self.model_path(case):
            detector.save(path, network.export(), case.antennas, plan.window, case.snr_db)
        if case not in self.results:
            self.results.add(result)
        return result


@lru_cache(maxsize=1)
def _data_set(
    seed: int, antennas: int, window: int, snr_db: float
) -> tuple[Flattened, Flattened, int]:
    """Training rows, validation rows, and the seed of the networks that are trained on them."""
    rng = np.random.default_rng([seed, antennas, round(100 * snr_db) % 2**32])
    return *draw_split(rng, antennas, window, snr_db), int(rng.integers(2**32))
