"""Formatting a table of text cells, whose first row is the header, for a paper."""

import re
from collections.abc import Sequence

type TextTable = Sequence[Sequence[str]]


def format_markdown(table: TextTable) -> str:
    header, *rows = ([re.sub(r"([|*<\\])", r"\\\1", cell) for cell in row] for row in table)
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def _escape_latex(cell: str) -> str:
    return re.sub(r"[\\{}$&#^_%~]", lambda match: rf"\symbol{{{ord(match[0])}}}", cell).replace("±", r"$\pm$")


def format_latex(table: TextTable) -> str:
    header, *rows = (" & ".join(map(_escape_latex, row)) + r" \\" for row in table)
    alignments = "l" + "r" * (len(table[0]) - 1)
    lines = [rf"\begin{{tabular}}{{{alignments}}}", r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
    return "\n".join(lines) + "\n"
