"""The fault harness behind `scripts/chaos`."""
