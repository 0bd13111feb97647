"""Planned channels: windows to decisions, events and occupancy."""
