"""The five methods that the unexpectedness paper compares itself with."""
