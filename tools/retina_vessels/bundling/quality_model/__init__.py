"""Training the quality model: `python -m retina_vessels.bundling.quality_model --help`."""
