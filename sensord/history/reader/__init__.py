"""The one reader of a history, which the report and the live page share.

``snapshot`` opens a file, and ``excerpt`` finds the runs in a range of it. ``grid`` has the totals
of every channel, and ``channels`` those of one. The other modules each read one kind of row.
"""
