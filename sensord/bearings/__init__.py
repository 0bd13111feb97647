"""Where each transmission comes from.

``wave`` takes the strongest wave out of its covariance, ``beam`` scans the bearings of an ``array``
for it, and ``estimator`` judges the result. ``alignment`` corrects the antennas from transmitters
at known bearings, and ``cabling`` checks their order. ``locator`` applies all this to the findings.
"""

from sensord.bearings.array import AntennaArray
from sensord.bearings.locator import Locator

__all__ = ["AntennaArray", "Locator"]
