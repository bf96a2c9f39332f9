class UndefinedValueError(Exception):
    """A value cannot be computed for this retina, so its cell is empty.

    The argument is the reason, which becomes a note on the row. Omit it if the row already shows the cause, as
    `scale_source` does for an unknown scale.
    """
