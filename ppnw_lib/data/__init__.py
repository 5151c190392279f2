"""Interactions, their ids, datasets and splits."""
