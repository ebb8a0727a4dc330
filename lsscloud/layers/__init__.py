"""The protocol for whatever adds layers to a map, and the classes of scores."""
