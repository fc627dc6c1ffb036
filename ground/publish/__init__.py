"""Turning what the store holds into streams and cubes in the station's folder."""
