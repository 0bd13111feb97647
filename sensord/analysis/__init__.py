"""From IQ to findings, with no threads, clocks or files."""
