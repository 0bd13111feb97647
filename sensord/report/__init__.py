"""Figures from a history database, as a table, as CSV and as a web page."""
