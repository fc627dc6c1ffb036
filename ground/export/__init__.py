"""Writers of decoded cubes, with their fields and their place on the map."""
