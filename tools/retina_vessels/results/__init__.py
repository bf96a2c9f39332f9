"""The output directory: its records, table, previews and report. Only this package writes there."""
