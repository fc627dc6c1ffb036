"""A scene in, packets out. Start at pipeline.py."""
