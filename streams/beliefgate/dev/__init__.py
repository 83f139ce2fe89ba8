"""Kafka, Redis and workers on this machine's loopback, without Docker."""
