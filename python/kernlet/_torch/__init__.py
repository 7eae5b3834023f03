"""The parts of kernlet.torch."""
