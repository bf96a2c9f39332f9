"""Finding bundles, and running their inference configs."""
