"""The detector's pattern: finding it in the scene, and taking it out of the samples."""
