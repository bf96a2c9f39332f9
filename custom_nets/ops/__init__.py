"""Operators with reference and optimised implementations, and the contexts that control their execution."""
