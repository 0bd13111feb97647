"""Stored occupancy: a ledger counts time, a store keeps it in SQLite, and ``reader`` reads it."""
