"""How the local router's files are made; see `scripts/train-router`."""
