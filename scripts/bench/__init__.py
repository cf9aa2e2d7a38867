"""Benchmarks: each figure is a ratio of things measured side by side, or an amount of memory."""
