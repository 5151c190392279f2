"""Latent Modeling of Unexpectedness (Li and Tuzhilin 2019), with its predictors and baselines."""
