"""Emitters: the signals that recur at one frequency and width."""
