"""Image processing on NumPy arrays. Nothing here imports PyTorch."""
