"""Losses and training loops. They see networks and indices, never raw ids."""
