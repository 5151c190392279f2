"""Turning results into tables for people and for LaTeX."""
