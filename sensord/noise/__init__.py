"""The noise of a tuning."""
