"""Protocols, metrics and intervals."""
