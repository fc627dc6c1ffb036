"""Jobs that need both the satellite's side and the ground's. They print nothing."""
