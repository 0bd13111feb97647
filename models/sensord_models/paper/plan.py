"""What the experiment measures, and the figures that the paper gives for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

ANTENNAS = (40, 20, 10)
SNRS_DB = tuple(float(snr) for snr in range(-20, 1))
HEADLINE_SNR_DB = -10.0
WINDOW = 1000
EPOCHS = 100
UNITS = (128, 64, 32)

NETWORK = "CM-LSTM"
METHODS = (NETWORK, "SVM", "RF", "GBM", "energy", "largest eigenvalue")

PUBLISHED = {
    NETWORK: 1.00,
    "SVM": 0.35,
    "RF": 0.40,
    "GBM": 0.35,
    "energy": 0.38,
    "half the epochs": 0.92,
    "twice the epochs": 0.93,
    "batches of 16": 0.98,
    "sigmoid output": 0.98,
    "SGD": 0.50,
    "RMSprop": 0.85,
}
"""Validation accuracy with 40 antennas at -10 dB."""


@dataclass(frozen=True)
class Recipe:
    """How a network is trained. The defaults are the paper's."""

    epochs: int = EPOCHS
    batch: int = 32
    output: Literal["softmax", "sigmoid"] = "softmax"
    optimizer: Literal["Adam", "SGD", "RMSprop"] = "Adam"


def ablations(recipe: Recipe) -> dict[str, Recipe]:
    """The paper's ablation: one change to the recipe at a time."""
    return {
        "half the epochs": replace(recipe, epochs=max(1, recipe.epochs // 2)),
        "twice the epochs": replace(recipe, epochs=2 * recipe.epochs),
        "batches of 16": replace(recipe, batch=16),
        "sigmoid output": replace(recipe, output="sigmoid"),
        "SGD": replace(recipe, optimizer="SGD"),
        "RMSprop": replace(recipe, optimizer="RMSprop"),
    }


ABLATIONS = tuple(ablations(Recipe()))


@dataclass(frozen=True)
class Case:
    """One method on one data set. Cases that differ only in the method share their data."""

    antennas: int
    snr_db: float
    method: str

    @property
    def label(self) -> str:
        return f"{NETWORK}, {self.method}" if self.method in ABLATIONS else self.method


@dataclass(frozen=True)
class Design:
    """A grid of data sets, and the settings that hold for all of them."""

    antennas: Sequence[int] = ANTENNAS
    snrs_db: Sequence[float] = SNRS_DB
    window: int = WINDOW
    epochs: int = EPOCHS
    seed: int = 0
    ablation: bool = True

    @property
    def headline_snr_db(self) -> float:
        """The SNR of the ablation and of the saved networks: the nearest to the paper's."""
        return min(self.snrs_db, key=lambda snr: (abs(snr - HEADLINE_SNR_DB), snr))

    def headline(self) -> list[Case]:
        """Every method, then the ablation, on the data set nearest to the paper's own."""
        methods = METHODS + (ABLATIONS if self.ablation else ())
        return [Case(max(self.antennas), self.headline_snr_db, method) for method in methods]

    def cases(self) -> list[Case]:
        """Every case once, the headline first."""
        grid = [
            Case(antennas, snr_db, method)
            for snr_db in (self.headline_snr_db, *sorted(self.snrs_db))
            for antennas in sorted(self.antennas, reverse=True)
            for method in METHODS
        ]
        return list(dict.fromkeys(self.headline() + grid))

    def published(self, case: Case) -> float | None:
        """The paper's accuracy for this case, if it states one for these very settings."""
        ours = (case.antennas, case.snr_db, self.window, self.epochs)
        return PUBLISHED.get(case.method) if ours == (40, HEADLINE_SNR_DB, WINDOW, EPOCHS) else None


QUICK = Design(antennas=(10, 5), snrs_db=(-20.0, -15.0, -10.0))
"""A smaller grid. Fewer epochs would be quicker still, but would misrepresent the network."""
