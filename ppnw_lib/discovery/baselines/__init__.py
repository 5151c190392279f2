"""Strong models that are not trained by the torch loop."""
