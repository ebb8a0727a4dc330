"""The morphometric model of Woodard & Mirus (2025)."""
