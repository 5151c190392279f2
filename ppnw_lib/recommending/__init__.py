"""What every model and re-ranker shares: the ``Recommender`` interface, list making and model files."""
