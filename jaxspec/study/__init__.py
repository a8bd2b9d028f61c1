"""The chip study: many small networks and polynomials on repeated splits."""
