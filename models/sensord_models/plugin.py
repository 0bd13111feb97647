"""The CM-LSTM as a plug-in: the kind of a model file says which network runs it."""

from pathlib import Path

from sensord.interfaces import Detector, DetectorPlugin
from sensord_models.detector import CmLstm, Model
from sensord_models.weights import DEFAULT_MODEL, ModelFile


def _create(false_alarm: float, model: Path | None) -> Detector:
    path = model or DEFAULT_MODEL
    file = ModelFile.load(path)
    if file.metadata.get("kind") == "paper":
        from sensord_models.paper import detector  # it needs SciPy, which is slow to import

        return detector.load(path, false_alarm)
    return CmLstm(Model.read(file, path), false_alarm, path)


CM_LSTM = DetectorPlugin(_create, ("model",))
