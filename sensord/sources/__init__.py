"""Getting samples from any driver: the read loop, reconnection, and the time of a sample."""
