"""Classical detectors, for comparison with the CM-LSTM."""
