"""Compiled speed-ups, each tested against a plain reference. A reader may skip them.

They take arrays and tensors, and import nothing from the rest of the library.
"""
