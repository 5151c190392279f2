"""Stored runs: looking a job's record up, or computing it here or on a cluster."""
