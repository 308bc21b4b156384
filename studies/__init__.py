"""Simulations and replications. Run one with `python -m studies.NAME`."""
