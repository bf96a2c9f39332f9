"""One module for each family of measurements. `registry` discovers them and reads each module's `FEATURES` tuple.

The registry is imported before any image is read, so these modules import nothing heavier than NumPy at module level.
"""
