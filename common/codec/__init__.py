"""The bodies of bases and strips, and the steps that the encoder and the decoder both take."""
