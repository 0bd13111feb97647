"""The benchmark of scanning. Every figure comes from a daemon in a process of its own."""
