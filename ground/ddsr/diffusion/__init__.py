"""DDSR's network, prior and sampler."""
