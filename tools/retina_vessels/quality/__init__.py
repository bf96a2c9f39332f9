"""Reasons not to trust an image's measurements."""
