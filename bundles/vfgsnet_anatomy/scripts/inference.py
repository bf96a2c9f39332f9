"""Segment images with this bundle, from any directory: python inference.py IMAGES OUTPUT_DIR"""

from pathlib import Path

from custom_nets.bundle import inference_command

if __name__ == "__main__":
    inference_command(Path(__file__).resolve().parents[1])
