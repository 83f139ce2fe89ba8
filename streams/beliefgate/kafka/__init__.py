"""The gate as a stream processor. Start at `agents.py`."""

from beliefgate.kafka import patches

patches.apply()
