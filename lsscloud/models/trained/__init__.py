"""A model that learned from landslides: its file, its scores and where it applies."""
