"""Methods that reorder the candidates of any model."""
