"""Routers that send text to a generative model. Start at `rounds.py` and `provider.py`."""
