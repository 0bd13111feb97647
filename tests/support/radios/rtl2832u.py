"""The registers of an RTL2832U and its R820T or R828D tuner, and what they make the chips do."""

from collections import defaultdict

CRYSTAL_HZ = 28.8e6
STALL = -9
"""libusb's answer when nothing on the I2C bus has the address."""

_DEMODULATOR, _SYSTEM, _I2C = 0, 2, 6
_GPIO_OUTPUTS = 0x3001
_TUNERS = {"R820T": (0x34, 2), "R828D": (0x74, 1)}
"""The I2C address, and the VCO reading that means "in range"."""


class Chips:
    """A vendor request names a block in the high byte of its index."""

    def __init__(self, tuner):
        self._tuner_address, self._vco_in_range = _TUNERS[tuner]
        self.crystal_ppm = 0
        self.locks = lambda center_hz: True
        self.tuner = bytearray(256)
        self._pages = defaultdict(lambda: bytearray(256))
        self._blocks = defaultdict(lambda: bytearray(1 << 16))

    def _locate(self, index, value):
        if index >> 8 == _DEMODULATOR:
            return self._pages[index & 0x0F], value >> 8
        return self._blocks[index >> 8], value

    def write(self, index, value, *data):
        if index >> 8 != _I2C:
            registers, start = self._locate(index, value)
            registers[start : start + len(data)] = data
        elif value == self._tuner_address:
            start, *values = data
            self.tuner[start : start + len(values)] = values
        else:
            return STALL
        return len(data)

    def read(self, index, value, length):
        if index >> 8 != _I2C:
            registers, start = self._locate(index, value)
            return bytes(registers[start : start + length])
        if value != self._tuner_address:
            return STALL
        # The tuner reads from register 0 on, low bit first: its identity, the PLL's lock, the VCO.
        status = (
            bytes([0x96, 0, 0x40 * self.locks(self.center_hz), 0, self._vco_in_range << 4 | 8])
            + self.tuner[5:]
        )
        return bytes(int(f"{byte:08b}"[::-1], 2) for byte in status[:length])

    @property
    def center_hz(self):
        """The oscillator less the intermediate frequency, to the kHz: the PLL steps by 220 Hz."""
        tuner, crystal_hz = self.tuner, CRYSTAL_HZ * (1 + self.crystal_ppm / 1e6)
        whole = 13 + 4 * (tuner[0x14] & 0x3F) + (tuner[0x14] >> 6)
        fraction = int.from_bytes(tuner[0x15:0x17], "little") / 2**16
        oscillator_hz = crystal_hz * (whole + fraction) / 2 ** (tuner[0x10] >> 5)
        shift = -int.from_bytes(self._pages[1][0x19:0x1C]) % 2**22
        return round(oscillator_hz - shift * crystal_hz / 2**22, -3)

    @property
    def rate_hz(self):
        ratio = int.from_bytes(self._pages[1][0x9F:0xA3])
        return round(CRYSTAL_HZ * 2**22 / (ratio | (ratio & 1 << 27) << 1))

    @property
    def automatic_gains(self):
        """The stages whose gain follows the signal."""
        stages = {
            "LNA": not self.tuner[0x05] & 0x10,
            "mixer": self.tuner[0x07] & 0x10,
            "IF": self.tuner[0x0C] & 0x10,
            "digital": self._pages[0][0x19] & 0x20,
        }
        return {name for name, automatic in stages.items() if automatic}

    @property
    def gain_steps(self):
        """Of the LNA, the mixer and the IF amplifier."""
        return tuple(self.tuner[register] & 0x0F for register in (0x05, 0x07, 0x0C))

    @property
    def counting(self):
        """In test mode, the bytes of a counter replace the samples."""
        return bool(self._pages[0][0x19] & 0x02)

    @property
    def direct_sampling(self):
        """Behind these tuners the spectrum is inverted, unless the tuner is bypassed."""
        return not self._pages[1][0x15] & 1

    @property
    def bias_tee(self):
        return bool(self._blocks[_SYSTEM][_GPIO_OUTPUTS] & 1)
