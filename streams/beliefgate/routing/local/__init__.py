"""The default router: a small network that ships in the wheel and runs on NumPy."""
