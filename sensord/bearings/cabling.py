"""Whether the antennas are cabled in the order of the layout.

One reference fits any order, as the gains take up the difference. Several must show the same gains:

    disagreement = 1 - mean over references k > 0 of |Σₘ gₖₘ conj(g₀ₘ) / M|²

with gₖₘ the phase of input m in reference k, less that of its antenna's place in the layout.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sensord.bearings.alignment import Reference
from sensord.bearings.array import AntennaArray
from sensord.bearings.estimator import ALIKE, MAX_FAULT

Order = tuple[int, ...]
"""For each input, the place in the layout that its antenna stands at."""

_ALL_ORDERS_UP_TO = 8


class Cabling(NamedTuple):
    right: bool
    """The references agree, with the antennas where the layout has them."""
    others: list[Order]
    """The other orders that they agree with, the likeliest mistake first."""


def check_cabling(references: Sequence[Reference], array: AntennaArray) -> Cabling:
    """For two or more references at about one frequency."""
    antennas = len(array.positions_m)
    orders = np.array([*dict.fromkeys(_orders(antennas))])
    heard = np.exp(1j * np.angle([reference.response for reference in references]))
    expected = np.array([reference.expected(array) for reference in references])
    gains = heard[:, np.newaxis] * expected[:, orders].conj()
    agreement = abs((gains[1:] * gains[0].conj()).mean(axis=2)) ** 2
    disagreement = 1 - agreement.mean(axis=0)
    fits = disagreement < min(disagreement.min() + ALIKE, MAX_FAULT)
    return Cabling(bool(fits[0]), [tuple(order) for order in orders[1:][fits[1:]].tolist()])


def describe_order(order: Order) -> str:
    if len(order) > 2 and set(np.diff(order) % len(order)) == {len(order) - 1}:
        return "the numbers run the other way, " + _listed(order)
    if len(moved := [n for n, place in enumerate(order) if n != place]) == 2:
        return f"inputs {moved[0]} and {moved[1]} are swapped"
    return "they are mixed, " + _listed(order)


def _listed(order: Order) -> str:
    return f"so that inputs 0 to {len(order) - 1} have the antennas {', '.join(map(str, order))}"


def _orders(antennas: int) -> Iterator[Order]:
    """The right one; then reversed, swapped in pairs, turned, and at last in any order."""
    places = np.arange(antennas)
    yield tuple(places)
    yield tuple(-places % antennas)
    yield tuple(places[::-1])
    for first, second in itertools.combinations(range(antennas), 2):
        swapped = places.copy()
        swapped[[first, second]] = second, first
        yield tuple(swapped)
    for shift, way in itertools.product(range(antennas), (1, -1)):
        yield tuple((shift + way * places) % antennas)
    if antennas <= _ALL_ORDERS_UP_TO:
        yield from itertools.permutations(range(antennas))
