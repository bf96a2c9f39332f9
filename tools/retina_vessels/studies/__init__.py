"""The papers' experiments: scoring, comparing, cross-validating, ablating, explaining and fusing."""
