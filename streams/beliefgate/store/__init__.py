"""Stores answer the core's reads and apply its changes. They hold no rule."""
