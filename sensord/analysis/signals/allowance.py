"""A token bucket, in the time of the samples."""

_BURST_S = 2.0
"""The allowance of so long may be spent at once."""


class Allowance:
    def __init__(self, per_s: float) -> None:
        self._per_s, self._left, self._at_s = per_s, max(per_s * _BURST_S, 1), 0.0

    def spend(self, at_s: float) -> bool:
        """Take one, if there is one by this time."""
        if at_s > self._at_s:
            earned = self._per_s * (at_s - self._at_s)
            self._left, self._at_s = min(self._left + earned, max(self._per_s * _BURST_S, 1)), at_s
        allowed = self._left >= 1
        self._left -= allowed
        return allowed
