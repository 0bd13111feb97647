"""One look at the whole tuned band: its spectrum, its noise floor, and what is always on it.

``spectrum`` takes the steady spectrum and its lines. ``floor`` finds the lowest places in
frequency, ``gaps`` those in time, and ``structure`` tells a signal that leaves neither from noise.
``survey`` puts them together, and ``surveyor`` gathers the samples.
"""

from sensord.noise.survey.survey import Outlook, Survey
from sensord.noise.survey.surveyor import Surveyor, survey_samples

__all__ = ["Outlook", "Survey", "Surveyor", "survey_samples"]
