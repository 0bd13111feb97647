"""The live page: its files, the snapshot that it polls, and its advice on gain."""
