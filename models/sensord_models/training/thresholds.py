"""A network's thresholds, measured on streams that it was not trained on.

The network learns how busy a channel has been. In the gaps between faint bursts it is far readier
to fire than on a quiet channel, so the gaps are what set most thresholds.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from sensord.frames import MIN_WINDOW, Floats
from sensord.interfaces import EVENT_FALSE_ALARM
from sensord_models.cmlstm import Network
from sensord_models.detector import Thresholds
from sensord_models.training.scenes import DrawnReceiver, DrawnTraffic, Stream, draw_stream

FALSE_ALARMS = np.array([0.5, 0.2, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4], np.float32)

_ONE_ANTENNA = 0.5  # of each rate: it goes by power alone, whose tail in IQ is heavier than drawn
_STREAM_WINDOWS = 2500
_LEAST_EXCEEDING = 20  # scores above a quantile, for it to be believed


def idle_scores(weights: Mapping[str, Floats], streams: Iterable[Stream]) -> Floats:
    parts = [np.empty(0, np.float32)]
    for stream in streams:
        features = stream.features[:, np.newaxis]
        scores = Network(weights, 1).run(features, np.asarray(features.any(axis=2)))[:, 0]
        parts.append(scores[(stream.occupied == 0) & (stream.weight > 0) & ~np.isnan(scores)])
    return np.concatenate(parts)


def exceeded(scores: Floats, rate: float) -> float:
    """The score that this share exceed. Past what they resolve, log odds fall as the rate does."""
    resolved = max(rate, min(_LEAST_EXCEEDING / len(scores), 0.5))
    return float(np.quantile(scores, 1 - resolved)) + math.log(resolved / rate)


def measure_thresholds(
    weights: Mapping[str, Floats],
    antenna_counts: Sequence[int],
    streams: int,
    rng: np.random.Generator,
    advance: Callable[[], None] = lambda: None,
) -> Thresholds:
    """Draw so many streams of noise, and as many of faint traffic, for each antenna count."""
    rows, events = [], []
    for antennas in antenna_counts:
        receiver, scale = DrawnReceiver(antennas), antennas**0.12
        count = -(-streams * 8 // max(antennas, 8))  # large arrays cost far more to draw
        traffic = [
            DrawnTraffic(20, 20, (d * scale,) * 2, 50, aligned=True)
            for d in np.geomspace(2.4, 4.2, count)
        ]
        noise, gaps = (
            idle_scores(weights, (draw_stream(rng, receiver, t, _STREAM_WINDOWS) for t in kinds))
            for kinds in ([None] * count, traffic)
        )
        rates = FALSE_ALARMS * (_ONE_ANTENNA if antennas == 1 else 1)
        rows.append([max(exceeded(noise, p), exceeded(gaps, p)) for p in rates.tolist()])
        # The power of a short window is skewed, which shows far out in the tail.
        short = DrawnReceiver(antennas, max(MIN_WINDOW, 8 * antennas))
        skewed = (draw_stream(rng, short, None, _STREAM_WINDOWS) for _ in range(count))
        tails = noise, idle_scores(weights, skewed)
        events.append(max(exceeded(scores, EVENT_FALSE_ALARM) for scores in tails))
        advance()
    counts, scores = np.array(antenna_counts, np.float32), np.array(rows, np.float32)
    return Thresholds(counts, FALSE_ALARMS, scores, np.array(events, np.float32))
