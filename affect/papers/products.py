"""What a study makes, and how it judges a paper's claim."""

from dataclasses import dataclass, field
from pathlib import Path

from matplotlib.figure import Figure

from affect.report.comparison import describe_p
from affect.report.tables import Table
from affect.scoring.intervals import SIGNIFICANT, Estimate
from affect.storage import write_text


@dataclass(frozen=True)
class Products:
    """Each is keyed by its file's name. Tables and figures get their suffixes when written."""

    tables: dict[str, Table]
    figures: dict[str, Figure] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)

    def write(self, folder: Path) -> None:
        for name, table in self.tables.items():
            table.write(folder / name)
        for name, figure in self.figures.items():
            figure.savefig(folder / f"{name}.png", dpi=130)
            figure.savefig(folder / f"{name}.pdf", metadata={"CreationDate": None})
        for name, text in self.files.items():
            write_text(folder / name, text)


def new_figure(width: float, height: float, title: str) -> Figure:
    figure = Figure((width, height), layout="constrained")
    figure.suptitle(plain(title), fontsize=11)
    return figure


def plain(text: str) -> str:
    """Text for a figure, with `$` escaped, which Matplotlib takes for the start of a formula."""
    return text.replace("$", r"\$")


def verdict(claim: str, gain: Estimate, measure: str) -> str:
    """`gain` is above zero where the claim holds, and `measure` puts it in words."""
    held = "held" if gain.value > 0 else "did not hold, the reverse did"
    outcome = held if gain.p < SIGNIFICANT else "not shown, within noise"
    return f"{claim}: {outcome} ({measure}, {describe_p(gain.p)})."
