"""Training of image networks: the jitted step, the loop and its records."""
