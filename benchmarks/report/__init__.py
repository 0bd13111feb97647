"""The report and the history: their time, memory and size, and how well intervals hold."""
