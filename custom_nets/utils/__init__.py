"""Plumbing that knows nothing about images: atomic writes, hashes and thread counts."""
