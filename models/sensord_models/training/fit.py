"""Fitting the network to streams, by backpropagation through stretches of them."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from sensord.frames import Floats
from sensord_models.training.network import States, TorchNetwork
from sensord_models.training.scenes import Stream

_BATCH_STREAMS = 64
_STRETCH_WINDOWS = 96
_STRONG_SCORE = 18.0  # above every threshold, so that a strong signal starts an event at once
_STRONG_WEIGHT = 0.02
_CELL_NOISE = 0.3  # between stretches, so that no cell learns to count the time since the start
_CELL_COMFORT = 12.0  # well inside the daemon's limit, which then never changes a result


def fit(
    streams: Sequence[Stream],
    epochs: int,
    seed: int,
    start: Mapping[str, Floats] | None = None,
    advance: Callable[[], None] = lambda: None,
) -> dict[str, Floats]:
    """Return weights fitted to streams of equal length, calling ``advance`` after each epoch.

    The state runs on from one stretch of a stream to the next, as it does in the daemon.
    """
    torch.manual_seed(seed)
    torch.set_num_threads(1)  # faster at this size, and the result then repeats exactly
    network, rng = TorchNetwork(), np.random.default_rng(seed)
    if start:
        network.load(start)
    features, occupied, weight, strong = (
        torch.from_numpy(np.stack([getattr(stream, name) for stream in streams], axis=1))
        for name in ("features", "occupied", "weight", "strong")
    )
    batches = -(-len(streams) // _BATCH_STREAMS)
    stretches = range(0, len(features), _STRETCH_WINDOWS)
    rate = 1e-3 if start else 8e-3
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, rate, total_steps=epochs * batches * len(stretches), pct_start=0.1
    )
    for _ in range(epochs):
        for batch in np.array_split(rng.permutation(len(streams)), batches):
            states: States | None = None
            for first in stretches:
                at = slice(first, first + _STRETCH_WINDOWS), torch.from_numpy(batch)
                scores, after = network(features[at], states)
                loss = binary_cross_entropy_with_logits(scores, occupied[at], weight[at])
                loss += (
                    _STRONG_WEIGHT
                    * (softplus(_STRONG_SCORE - scores) * strong[at] * weight[at]).mean()
                )
                for _, cells in after:
                    loss += 1e-3 * (cells.abs() - _CELL_COMFORT).relu().square().mean()
                optimiser.zero_grad()
                torch.autograd.backward(loss)
                torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5)
                optimiser.step()
                schedule.step()
                states = [
                    (outputs.detach(), cells.detach() + _CELL_NOISE * torch.randn_like(cells))
                    for outputs, cells in after
                ]
        advance()
    return network.export()
