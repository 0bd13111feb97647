"""IQ to channels. ``plan`` chooses a kind of filter bank for each group of them."""

from sensord.dsp.channelizer.bank import Bank
from sensord.dsp.channelizer.plan import MAX_DECIMATION, make_banks, plan_for_every_bank

__all__ = ["MAX_DECIMATION", "Bank", "make_banks", "plan_for_every_bank"]
