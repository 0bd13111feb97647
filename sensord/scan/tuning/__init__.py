"""Covering more than the radio's band: where to tune, and a source that does so in turn.

A *step* is a part of the spectrum that fits the passband. It has two tunings, a little apart, which
take turns from one *pass* over the steps to the next. A *visit* is one stay at a tuning.
"""
