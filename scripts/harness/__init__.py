"""What the tests, the benchmarks and the fault harness share."""
