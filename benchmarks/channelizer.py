"""CPU time of the filter banks alone, in nanoseconds for each input sample and antenna."""

import argparse
import sys
import time

import numpy as np

from sensord.config.plans import ChannelSpec, equal_channels, plan_channels
from sensord.dsp.channelizer import make_banks
from sensord.frames import StreamInfo

INFO = StreamInfo(antennas=2, sample_rate_hz=2.4e6, center_hz=868e6)
SPUR = [(868.1e6, 868.101e6)]
RASTER = ChannelSpec(first_center_hz=867.61e6, spacing_hz=25e3, count=16)
CASES = (
    # Name, plan, ignored ranges, and the most that it may cost.
    ("4 equal channels", equal_channels(4), [], 4.0),
    ("16 equal channels", equal_channels(16), [], 4.0),
    ("64 equal channels", equal_channels(64), [], 4.0),
    ("512 equal channels", equal_channels(512), [], None),
    ("A raster of 16 times 25 kHz", RASTER, [], 4.0),
    ("The eu868 preset", ChannelSpec(preset="eu868"), [], None),
    ("The whole band, with a notch", equal_channels(1), SPUR, None),
    ("16 equal channels, with a notch", equal_channels(16), SPUR, None),
    ("64 equal channels, with a notch", equal_channels(64), SPUR, None),
)


def cost_ns(spec: ChannelSpec, ignore: list[tuple[float, float]], rounds: int) -> float:
    (bank,) = make_banks(INFO, plan_channels(INFO, [spec]), ignore)
    pairs = np.random.default_rng(0).standard_normal((INFO.antennas, 1 << 17), np.float32)
    block, times = pairs.view(np.complex64), []
    for _ in range(rounds):
        started = time.thread_time()
        for _ in range(16):
            bank.process(block)
        times.append(time.thread_time() - started)
    return float(np.median(times)) / (16 * block.size) * 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="the median of 3 rounds, not 15")
    rounds, missed = 3 if parser.parse_args().quick else 15, False
    for name, spec, ignore, most in CASES:
        cost = cost_ns(spec, ignore, rounds)
        verdict = f"  at most {most:g}  {'PASS' if cost <= most else 'MISS'}" if most else ""
        missed |= verdict.endswith("MISS")
        print(f"{name:34}{cost:6.1f} ns{verdict}", flush=True)
    sys.exit(missed)


if __name__ == "__main__":
    main()
