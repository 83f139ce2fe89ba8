"""The shipped policies, each with its test cases beside it."""
