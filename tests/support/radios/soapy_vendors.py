"""Stand-ins with the habits that the vendors' SoapySDR modules show in their source.

Where a module echoes what it was told, ``receivers`` holds the echo and ``actual`` the truth.
Each also lists the 250 kHz at which the stand-ins' air is sampled.
"""

import itertools

from tests.support.radios.soapy import HAS_TIME, SoapyRadio


def only(*values):
    return [(value, value) for value in values]


class Vendor(SoapyRadio):
    def __init__(self, has_clock=False):
        super().__init__(1, has_clock)
        self.steps, self.actual = {}, {}

    def _set(self, values, quantity, value):
        values[quantity] = value


class Airspy(Vendor):
    """It echoes any rate. The read after a retune empties its queue, and reports nothing."""

    module_key = hardware = "Airspy"

    def __init__(self):
        super().__init__()
        self.ranges["rate"] = only(10e6, 2.5e6, 250e3)
        self._retuned = False

    def _set(self, values, quantity, value):
        values[quantity] = value
        self._retuned |= quantity == "center"

    def _read(self, most, timeout_s):
        if self._retuned:
            self._next, self._retuned = self._next + self._queued, False
        return super()._read(most, timeout_s)


class PlutoSdr(Vendor):
    """A read waits whatever its timeout. Four buffers are kept, and later samples lost unsaid."""

    module_key, hardware = "PlutoSDR", "ADALM-PLUTO"

    def __init__(self):
        super().__init__()
        self.receivers[0]["mtu"] = 4096

    def _read(self, most, timeout_s):
        kept = 4 * self.receivers[0]["mtu"]
        if self._queued > kept and not self._hole:
            self._hole = self._next + kept, self._queued - kept
        return super()._read(most, 5)


class B200(Vendor):
    """It lists the fractions of its present clock, and chooses a new clock to suit a rate."""

    module_key, hardware, option_keys = "b200", "B200", ()

    def __init__(self):
        super().__init__(has_clock=True)
        self._set({}, "rate", 1e6)

    def _set(self, values, quantity, value):
        if quantity == "rate":
            value = min(value, 61.44e6)
            clock_hz = max(value * 2**n for n in range(9) if value * 2**n <= 61.44e6)
            self.ranges["rate"] = only(*(clock_hz / n for n in range(512, 0, -1)))
        values[quantity] = value


class HackRf(Vendor):
    """It lists whole megahertz, states no steps of gain, and echoes both rates and gains.

    libhackrf rounds a gain down, and refuses one that is too high. The amplifier, when it is set by
    name, is switched only while the radio streams.
    """

    module_key, hardware = "HackRF", "HackRF-One"
    stages, option_keys = ("LNA", "AMP", "VGA"), ("bias_tx",)

    def __init__(self):
        super().__init__()
        self.ranges |= {"rate": only(250e3, *range(10**6, 21 * 10**6, 10**6)), "AMP": [(0, 14)]}
        self.actual = {"LNA": 16, "AMP": 0, "VGA": 16}
        self.receivers[0] |= self.actual

    def _set(self, values, quantity, value):
        values[quantity] = value
        if quantity == "AMP":
            values["AMP"] = 14 * (value >= 1)
            if self.streaming:
                self.actual["AMP"] = values["AMP"]
        elif quantity in self.stages and value <= self.ranges[quantity][0][1]:
            self.actual[quantity] = int(value - value % {"LNA": 8, "VGA": 2}[quantity])

    def _spread(self, values, total_db):
        values["AMP"] = self.actual["AMP"] = 14 * (total_db > 51)
        rest = int(total_db) - values["AMP"]
        baseband = rest * 40 // 62 if total_db > 65 else rest // 6 * 2
        self._set(values, "VGA", baseband)
        self._set(values, "LNA", rest - baseband)
        return True


class SdrPlay(Vendor):
    """An RSP1A. Its stages reduce the gain: one in dB, and one by the state of its LNA."""

    module_key, hardware = "SDRplay", "RSP1A"
    stages, option_keys = ("IFGR", "RFGR"), ("iqcorr_ctrl", "biasT_ctrl")
    frequency_parts, sums_parts = ("RF", "CORR"), False

    def __init__(self):
        super().__init__()
        self.ranges |= {"IFGR": [(20, 59)], "RFGR": [(0, 9)], "rate": only(250e3, 2e6, 3e6, 10e6)}
        self.receivers[0] |= {"IFGR": 50, "RFGR": 0, "ppm": 0, "rate": 2e6}

    def _set(self, values, quantity, value):
        if quantity != "rate" or value >= 2e6 or value == 250e3:
            values[quantity] = int(value) if quantity in self.stages else value


class RtlSdr(Vendor):
    """Its frequency has a part that is the crystal's correction, and its stamps count bytes.

    It echoes a gain, but passes on the whole decibels, for which librtlsdr turns up the LNA and the
    mixer by turns until they give as much.
    """

    module_key, hardware = "RTLSDR", "R820T"
    stages, frequency_parts = ("TUNER",), ("RF", "CORR")
    _LNA = (9, 13, 40, 38, 13, 31, 22, 26, 31, 26, 14, 19, 5, 35, 13)
    _MIXER = (5, 10, 10, 19, 9, 10, 25, 17, 10, 8, 16, 13, 6, 3, -8)
    """What each step adds, in tenths of a dB."""

    def __init__(self):
        super().__init__(has_clock=True)
        self.ranges["TUNER"] = [(0, 49.6)]
        self.receivers[0] |= {"TUNER": 43, "ppm": 0}  # The module leaves its echo uninitialised.
        self.actual = {"TUNER": 0}

    def _set(self, values, quantity, value):
        values[quantity] = int(value) if quantity in ("center", "ppm") else value
        if quantity == "TUNER":
            turns = itertools.chain(*zip(self._LNA, self._MIXER, strict=True))
            totals = itertools.accumulate(turns, initial=0)
            self.actual["TUNER"] = next(n for n in totals if n >= 10 * int(value)) / 10

    def _read(self, most, timeout_s):
        count, flags, time_ns, data = super()._read(most, timeout_s)
        return count, flags, 2 * time_ns if flags & HAS_TIME else 0, data
