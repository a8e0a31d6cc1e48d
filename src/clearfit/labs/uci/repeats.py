"""What a split that ignores repeated rows would report."""

from dataclasses import replace

import numpy as np

from clearfit.labs.evidence import Estimate, compare
from clearfit.labs.uci.common import Additions, Trial
from clearfit.labs.uci.evaluation import NEGLIGIBLE, UciLab, folds_of, hold_out, splits


def repeated_rows(lab: UciLab, trial: Trial) -> Additions:
    data, honest = trial.data, trial.held
    shuffled = replace(data, twins=np.arange(len(data.y)))
    careless, _ = hold_out(lab, shuffled)
    seen = sum(
        np.isin(data.twins[test], data.twins[train]).sum()
        for train, test in splits(shuffled, folds_of(lab, shuffled))
    )
    # Both runs predict every row, so they can be paired within the honest folds.
    paired = honest.fold_means(careless.predicted == careless.y)
    comparison = compare(paired, honest.accuracies(), NEGLIGIBLE)
    found = {
        "seen": seen / len(data.y),
        "careless": Estimate.of(paired),
        "honest": Estimate.of(honest.accuracies()),
        "gap": comparison.difference,
    }
    lab.record(data.name, random_split=found | {"verdict": comparison.verdict})
    values = found | {"name": lab.text(f"{data.name}.title")}
    verdict = lab.text.blocks(f"repeats.{comparison.verdict}", **values)
    return Additions([*lab.text.blocks("repeats.about", **values), *verdict], verdict)
