"""Compiled speed-ups, each tested against a plain reference. A reader may skip them."""
