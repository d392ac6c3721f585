"""pandas, with the whole table in memory."""

from pathlib import Path

import pandas

DEVICE = "cpu"


def predict(rows: Path, weights: dict[str, float], out: Path) -> None:
    table = pandas.read_csv(rows, usecols=list(weights))
    (table @ pandas.Series(weights)).rename("prediction").to_csv(out, index_label="row")


PEERS = {"predict": [predict]}
