"""The generator of bundles. What they have in common is written here, once."""
