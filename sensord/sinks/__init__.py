"""Where findings go: ZeroMQ, MQTT, Prometheus, clips, plots and the terminal."""
