"""The quality model: a small network on a thumbnail of the field, and a grader on its features."""
