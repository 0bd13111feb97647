"""Bearings and clips, against their targets."""
