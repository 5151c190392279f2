"""Stored runs, tables and the notebook runner."""
