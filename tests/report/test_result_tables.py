from affect.report.tables import Table
from affect.scoring.intervals import Estimate


def test_a_tables_text_stays_text():
    row = {"name": r"=a|b \input{x} 5% <i>", "UAR": Estimate(0.5, 0.4, 0.625, 0, "clips")}
    table = Table("T", [row, {"name": "[x](y)", "unused": None}])
    assert table.csv().splitlines()[:2] == [
        "name,UAR,UAR low,UAR high",
        r"'=a|b \input{x} 5% <i>,50.0,40.0,62.5",
    ]
    assert r"| =a\|b \\input{x} 5% \<i> | 50.0 [40.0, 62.5] |" in table.markdown()
    assert r"| [x]\(y) | - |" in table.markdown()
    assert r"=a\textbar{}b \textbackslash{}input\{x\} 5\% \textless{}i" in table.latex()
