"""Figures as the two papers print them, in percent. None of them was measured here."""

from typing import NamedTuple

COMPARE_SOURCE = (
    "Published figures are from Table 2 of Gorrostieta et al. (2018), on ComParE 2018 "
    "Self-Assessed Affect."
)
IEMOCAP_SOURCE = (
    "Published figures are from Tarantino et al. (2019), on IEMOCAP with five-fold "
    "cross-validation."
)


class CompareRow(NamedTuple):
    uar: str
    precision: str | None = None
    recall: str | None = None


COMPARE = {
    "development": {
        "compare/lstm1": CompareRow("44.6", "0/53/67", "0/66/68"),
        "compare/lstm2": CompareRow("46.3", "18/52/66", "28/48/63"),
        "compare/lstm1-balanced": CompareRow("48.6", "17/53/68", "63/30/53"),
        "compare/lstm2-balanced": CompareRow("51.5", "21/56/61", "72/26/57"),
        "compare/lstm1-attention2": CompareRow("47.6", "18/54/69", "37/46/61"),
        "compare/lstm2-attention1": CompareRow("57.7", "21/60/86", "76/53/42"),
        "compare/lstm2-attention2": CompareRow("49.4", "22/55/80", "18/77/54"),
        "compare/lstm1-attention2-balanced": CompareRow("63.1", "29/60/74", "86/48/55"),
        "compare/lstm2-attention1-balanced": CompareRow("59.3", "26/58/72", "80/44/54"),
        "compare/lstm2-attention2-balanced": CompareRow("62.6", "26/66/76", "85/46/57"),
        "challenge baseline, best individual": CompareRow("56.5"),
    },
    "test": {
        "compare/lstm1-attention2-balanced": CompareRow("47.28", "16/65/58", "21/39/81"),
        "compare/lstm2-attention1-balanced": CompareRow("47.49", "16/64/58", "24/37/80"),
        "compare/lstm2-attention2-balanced": CompareRow("48.90", "15/63/63", "30/36/80"),
        "challenge baseline, best individual": CompareRow("61.7"),
        "challenge baseline, best ensemble": CompareRow("66.0"),
    },
}

# Row -> (WA, UA).
IemocapRows = dict[str, tuple[str, str | None]]
IEMOCAP_TABLE1: IemocapRows = {
    "iemocap/is09-classification": ("68.1", "63.8"),
    "iemocap/is09-regression": ("66.6", "62.3"),
    "iemocap/egemaps-classification": ("65.0", "60.6"),
    "iemocap/egemaps-regression": ("64.6", "58.5"),
    "iemocap/raw-classification": ("64.0", "57.4"),
    "iemocap/raw-regression": ("65.4", "58.5"),
    "Neumann and Vu (2017)": ("56.1", None),
    "Ramet et al. (2018)": ("62.5", "59.6"),
}
IEMOCAP_TABLE2: IemocapRows = {
    "male": ("65.71", "59.59"),
    "female": ("69.59", "65.21"),
    "scripted": ("64.59", "50.12"),
    "improvised": ("70.17", "70.85"),
    "improvised, Neumann and Vu (2017)": ("62.1", None),
    "improvised, Ramet et al. (2018)": ("68.8", "63.7"),
}
IEMOCAP_TABLE3: IemocapRows = {
    "2 equal answers": ("59.43", "58.01"),
    "3 equal answers": ("75.59", "73.97"),
    "4 equal answers": ("77.57", "82.24"),
}
IEMOCAP_TABLE4: IemocapRows = {
    "iemocap/is09-excited": ("64.33", "64.79"),
    "Chernykh et al. (2017)": ("54.0", "54.0"),
    "listeners, in Chernykh et al. (2017)": ("69.0", "70.0"),
}
