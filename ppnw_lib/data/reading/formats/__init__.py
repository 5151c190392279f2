"""File formats. Each opens a file as a ``Table``; what the cells mean is decided elsewhere."""
