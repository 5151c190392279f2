"""Methods that choose their own settings on validation data."""
