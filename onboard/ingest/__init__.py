"""Files, watched folders and an instrument's lines, coded into the spool."""
