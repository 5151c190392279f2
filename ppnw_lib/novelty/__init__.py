"""How novel items are, how much novelty users like, and the loss weights built on both."""
