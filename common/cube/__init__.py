"""What a cube is, whatever holds it: its layout, fields, no-data, wavelengths and place on the map."""
