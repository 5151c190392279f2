"""The jobs behind each table and figure, and the papers' settings. The notebooks hold the grids."""
