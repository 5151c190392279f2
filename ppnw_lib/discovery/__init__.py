"""The data scientist's tool: lists that get little-known items taken, at a known cost in accuracy."""
