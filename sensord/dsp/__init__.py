"""Arithmetic that decides nothing: conditioning, filter banks, spectra and covariances."""
