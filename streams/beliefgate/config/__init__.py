"""What an operator writes down: policies, keys and settings."""
