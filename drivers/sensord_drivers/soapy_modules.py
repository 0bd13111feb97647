"""What must be known of a SoapySDR module by name, because asking it gives the wrong answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sensord_drivers.rtl import R82XX_GAINS


@dataclass(frozen=True)
class Quirks:
    rates_hz: tuple[tuple[float, float], ...] = ()
    """Ranges of sample rates that the radio makes, where the module lists only some and echoes."""
    steps_db: Mapping[str, float] = field(default_factory=dict)
    """Stages whose gain is rounded down to a multiple of this, and echoed as it was given."""
    tuner_gains_db: tuple[float, ...] = ()
    """With an R820T or R828D, the radio takes the first of these that reaches the gain given."""
    initial_db: Mapping[str, float] = field(default_factory=dict)
    """Stages that read back an arbitrary value until they are set, with their true one."""
    reductions: frozenset[str] = frozenset()
    """Stages whose value lowers the gain, though the module adds it to the total."""
    false_stamps: bool = False
    """Its time stamps do not advance at the sample rate."""


QUIRKS = {
    "HackRF": Quirks(rates_hz=((1e6, 20e6),), steps_db={"LNA": 8, "VGA": 2}),
    "RTLSDR": Quirks(
        steps_db={"TUNER": 1},
        tuner_gains_db=tuple(tenths / 10 for tenths in R82XX_GAINS),
        initial_db={"TUNER": 0},
        false_stamps=True,  # They count bytes, so they run twice as fast.
    ),
    "SDRplay": Quirks(reductions=frozenset({"IFGR", "RFGR"})),
}
"""By the module's driver key."""
