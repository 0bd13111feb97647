"""A token bucket, in the time of the samples."""

_BURST_S = 2.0
"""The allowance of so long may be spent at once."""


class Allowance:
    """It starts full, and holds ``most``: by default what `_BURST_S` earns, and at least one."""

    def __init__(self, per_s: float, most: float | None = None) -> None:
        self._most = self._left = max(per_s * _BURST_S, 1) if most is None else most
        self._per_s, self._at_s = per_s, 0.0

    def spend(self, at_s: float) -> bool:
        """Take one, if there is one by this time."""
        if at_s > self._at_s:
            earned = self._per_s * (at_s - self._at_s)
            self._left, self._at_s = min(self._left + earned, self._most), at_s
        allowed = self._left >= 1
        self._left -= allowed
        return allowed
