"""Scores of predictions against labels, and their summaries. docs/evaluation.md defines each one."""
