"""The building blocks of the two networks."""
