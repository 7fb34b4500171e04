"""Timings beside the peers. `python -m benchmarks [NAME...]` runs them."""
