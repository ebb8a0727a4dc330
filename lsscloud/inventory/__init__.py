"""Landslides: their features, filters and mapped area."""
