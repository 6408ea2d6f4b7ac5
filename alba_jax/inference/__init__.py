"""Fitting and simulating models."""
