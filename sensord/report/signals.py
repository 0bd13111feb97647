"""A history's signals, grouped into emitters."""

from dataclasses import dataclass, replace

import numpy as np

from sensord.emitters.grouping import SIGNAL, EmitterList, Emitters, Observed
from sensord.history.reader.excerpt import Excerpt
from sensord.history.reader.signals import SearchCoverage, read_search, read_signals


@dataclass(frozen=True)
class ReportedEmitters:
    found: EmitterList
    search: SearchCoverage


def read_emitters(excerpt: Excerpt, in_dbm: bool) -> ReportedEmitters | None:
    """None if signals were not sought in the range. Each counts for its part inside the range."""
    if not (search := read_search(excerpt.db, excerpt.slots)):
        return None
    emitters = Emitters()
    for signals in read_signals(excerpt.db, excerpt.slots, in_dbm):
        emitters.add_signals(np.rec.fromarrays(signals, dtype=SIGNAL))
    found = emitters.result(map(Observed._make, search.bands))
    omitted = found.omitted_signals + search.omitted_signals
    return ReportedEmitters(replace(found, omitted_signals=omitted), search)
