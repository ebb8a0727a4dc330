"""Susceptibility models."""
