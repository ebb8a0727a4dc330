"""Metrics, cross-validation and studies."""
