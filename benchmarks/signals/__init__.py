"""The benchmark of signals: transmissions that are found with no channel plan."""
