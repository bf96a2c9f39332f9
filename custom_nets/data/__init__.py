"""The layouts, splits and samples of data sets."""
