"""Training DDSR's weights."""
