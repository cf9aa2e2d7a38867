"""The programs behind the demo, the benchmarks and the checks that are not tests."""
