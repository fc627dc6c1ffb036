"""Training a model: U by TIPML, and its entropy tables."""
