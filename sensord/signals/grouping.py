"""Each new track is joined to the transmission that it is a part of, or attributed to its cause."""

from collections.abc import Callable, Iterator

from sensord.signals import relations
from sensord.signals.byproducts import is_by_product
from sensord.signals.cells.zoom import SampleRing
from sensord.signals.relations import Relation
from sensord.signals.track import Role, Track, TrackPlane


class Grouper:
    """``is_distortion`` says whether clipping or rounding can have made a track."""

    def __init__(
        self, plane: TrackPlane, samples: SampleRing, is_distortion: Callable[[Track], bool]
    ) -> None:
        self._plane, self._samples, self._is_distortion = plane, samples, is_distortion

    def group(self, new: Track, *, by_envelope: bool = False) -> Track:
        """Return the track that it now is a part of."""
        plane = self._plane
        others = [track for track in plane.tracks if track is not new and track.cause is None]
        if cause := next(self._causes(new, others), None):
            new.attribute_to(cause)
        elif kin := next(self._kin(new, others, by_envelope=by_envelope), None):
            other, relation = kin
            if relation is Relation.BY_PRODUCT:
                new.attribute_to(other)
                return new
            plane.remove(new)
            other.absorb(new, plane)
            return self.group(other, by_envelope=by_envelope) if other.role is Role.NEW else other
        return new

    def _causes(self, new: Track, others: list[Track]) -> Iterator[Track]:
        """The likeliest first, since a by-product ends with its cause."""
        if self._is_distortion(new):
            on = [track for track in others if track.start < new.end and new.start < track.end]
            loudest = max(on, key=lambda track: track.peak, default=new)
            if loudest.peak > new.peak and new.during(loudest):
                yield loudest
        bins, sources = slice(new.low, new.high), [*others, *self._plane.ended]
        sources = [source for source in sources if source.power > new.power and new.during(source)]
        sources.sort(key=lambda each: (-each.skirt[bins].sum(), abs(each.center - new.center)))
        yield from (source for source in sources if is_by_product(new, source, self._plane.rows))

    def _kin(
        self, new: Track, others: list[Track], *, by_envelope: bool
    ) -> Iterator[tuple[Track, Relation]]:
        for other in others:
            if relation := relations.by_place(new, other, self._plane):
                yield other, relation
        if by_envelope:
            yield from relations.by_envelope(new, others, self._samples).items()
