"""MQTT: what is published and under which names, its queue, and the link to the broker."""
