"""Timings of every feature beside its fastest peers. See ``python -m benchmarks --help``."""
