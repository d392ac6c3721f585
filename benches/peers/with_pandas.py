"""pandas, with the whole table in memory."""

from pathlib import Path

import pandas

DEVICE = "cpu"


def predict(rows: Path, weights: dict[str, float], half_width: float, out: Path) -> None:
    table = pandas.read_csv(rows, usecols=list(weights))
    prediction = table @ pandas.Series(weights)
    columns = {"prediction": prediction, "lower": prediction - half_width, "upper": prediction + half_width}
    pandas.DataFrame(columns).to_csv(out, index_label="row")


PEERS = {"predict": [predict]}
