"""Every rule of the gate, with no I/O and no clock. Start at `decide.py`."""
