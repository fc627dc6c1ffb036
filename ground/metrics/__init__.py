"""Measures of what coding did to a cube."""
