"""The page's questions to the history. They are asked on the client's thread, and only read."""
