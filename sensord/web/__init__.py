"""The live page: its files, what it polls, its questions to the history, and its advice on gain."""
