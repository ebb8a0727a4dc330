"""Runout: how exposed each cell is to debris that starts on it or above it."""
