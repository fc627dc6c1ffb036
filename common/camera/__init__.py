"""What both sides know of a companion camera: its response, its curve, and its place against the cube."""
