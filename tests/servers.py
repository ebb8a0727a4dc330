"""Fixtures that start real servers on loopback."""
