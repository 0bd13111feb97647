"""The paper's baselines, and the largest-eigenvalue test, which it does not include."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.svm import SVC

from sensord.frames import Floats
from sensord_models.paper.data import Flattened, Matrices, flatten

STATISTICS: dict[str, Callable[[Matrices], NDArray[Any]]] = {
    "energy": lambda matrices: np.trace(matrices, axis1=1, axis2=2).real,
    "largest eigenvalue": lambda matrices: np.linalg.eigvalsh(matrices)[:, -1],
}

CLASSIFIERS: dict[str, Callable[[], Any]] = {
    "SVM": lambda: SVC(kernel="rbf", C=0.5, gamma=0.8),
    "RF": lambda: RandomForestClassifier(n_estimators=144, max_depth=20, random_state=0),
    "GBM": lambda: GradientBoostingClassifier(
        n_estimators=120,
        max_depth=7,
        max_features=9,
        min_samples_leaf=60,
        min_samples_split=130,
        subsample=0.7,
        random_state=0,
    ),
}


def decide(method: str, training: Flattened, matrices: Matrices) -> NDArray[np.bool_]:
    """Fit a baseline to the training rows, and say which of ``matrices`` it calls occupied."""
    if method in CLASSIFIERS:
        classifier = CLASSIFIERS[method]().fit(flatten(training.matrices), training.occupied)
        return np.asarray(classifier.predict(flatten(matrices)), np.bool_)
    statistic = STATISTICS[method]
    threshold = best_threshold(statistic(training.matrices), training.occupied)
    return np.asarray(statistic(matrices) > threshold)


def best_threshold(values: Floats, occupied: NDArray[np.bool_]) -> float:
    """The threshold with the fewest errors on these rows, midway between two of their values."""
    order = np.argsort(values)
    gain = np.cumsum(np.where(occupied[order], -1, 1))[:-1]
    last_idle = int(gain.argmax())
    return float(values[order[last_idle : last_idle + 2]].mean())
