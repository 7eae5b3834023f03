"""Measures kernlet beside its peers. Run `make benchmark`."""
