"""A re-ranker that calibrates any models' scores, for data without times."""
