"""Reading, writing and listing files. Nothing here imports PyTorch."""
