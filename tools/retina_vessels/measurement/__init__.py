"""Measurement of a segmented retina, as layer × region × feature.

`retina.build_retina` builds the model and `registry.measure_retina` computes its columns. docs/measurements.md defines
each column.
"""
