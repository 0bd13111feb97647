"""The one model of a tuning's noise, which ``docs/detection.md`` states in full:

    R(t, f) = level(t) N(f)

``model`` takes samples of the stream, and a ``survey`` of each says what is noise: N(f), how well
it is known, and what stands on it. It finds the lowest places in time (``minima``) and in frequency
(``envelope``), the ``lines``, and the ``structure`` and ``coherence`` that noise lacks. In a scan
the receiver's ``response`` and a tuning's ``neighbours`` add what other tunings have shown.

Readers take N from the survey, and then sharpen it and follow the level in their own quiet time:
``background`` in the channels, over which ``outlook`` integrates it, and ``bins`` in the rows of
the spectrogram. Neither feeds back, so channels do not depend on whether signals are sought.
"""

from sensord.noise.model import NoiseModel, survey_samples
from sensord.noise.survey import Survey

__all__ = ["NoiseModel", "Survey", "survey_samples"]
