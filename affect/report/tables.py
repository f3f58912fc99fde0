"""One table, written as Markdown, CSV and LaTeX."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from affect.scoring.intervals import Estimate
from affect.storage import write_text
from affect.text.columns import align
from affect.text.csv_output import csv_text

Cell = str | int | Estimate | None

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


@dataclass(frozen=True)
class Table:
    """A row may leave columns out. Estimates are shown in percent."""

    title: str
    rows: Sequence[dict[str, Cell]]
    notes: Sequence[str] = ()

    @property
    def columns(self) -> list[str]:
        """In order of appearance, without those that are empty throughout."""
        names = dict.fromkeys(name for row in self.rows for name in row)
        return [name for name in names if any(row.get(name) is not None for row in self.rows)]

    def write(self, stem: Path) -> None:
        for suffix, text in (("md", self.markdown()), ("csv", self.csv()), ("tex", self.latex())):
            write_text(stem.with_name(f"{stem.name}.{suffix}"), text)

    def text(self) -> str:
        return "\n".join([self.title, align(self._cells()), *self.notes])

    def markdown(self) -> str:
        header, *rows = ([_markdown(cell) for cell in row] for row in self._cells())
        lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
        parts = [f"**{_markdown(self.title)}**", "\n".join(lines), *map(_markdown, self.notes)]
        return "\n\n".join(parts) + "\n"

    def csv(self) -> str:
        """An estimate takes three columns."""
        records = []
        for row in self.rows:
            record: dict[str, object] = {}
            for name in self.columns:
                if isinstance(cell := row.get(name), Estimate):
                    bounds = {name: cell.value, f"{name} low": cell.low, f"{name} high": cell.high}
                    record |= {key: round(100 * value, 2) for key, value in bounds.items()}
                else:
                    record[name] = cell
            records.append(record)
        names = {name for record in records for name in record}
        ends = ("", " low", " high")
        columns = [name + end for name in self.columns for end in ends if name + end in names]
        return csv_text(columns, (dict.fromkeys(columns) | record for record in records))

    def latex(self) -> str:
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in self._cells())
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}.",
            r"\begin{table*}",
            r"\centering",
            rf"\caption{{{_latex(' '.join([self.title + '.', *self.notes]))}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * (len(self.columns) - 1)}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table*}",
        ]
        return "\n".join(lines) + "\n"

    def _cells(self) -> list[list[str]]:
        columns = self.columns
        shown = ([row.get(name) for name in columns] for row in self.rows)
        return [columns, *(["-" if cell is None else str(cell) for cell in row] for row in shown)]


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_|<&]|(?<=\])\(", r"\\\g<0>", " ".join(text.split()))


def _latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in " ".join(text.split()))
