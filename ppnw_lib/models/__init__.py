"""The recommender interface and the models behind it."""
