"""The mixture lab's report."""

import warnings
from dataclasses import asdict

from sklearn.exceptions import ConvergenceWarning

from clearfit.labs.mixture.climbing import iterations, random_starts, starts
from clearfit.labs.mixture.clusters import NEGLIGIBLE, TEST_ROWS, Draws, MixtureLab
from clearfit.labs.mixture.iris import iris
from clearfit.labs.mixture.recovery import estimates, fit_all, recovery
from clearfit.labs.mixture.selection import selection
from clearfit.labs.session import Parts


def run(lab: MixtureLab) -> Parts:
    text, draws = lab.text, Draws.of(lab)
    X = draws.each[0].X
    # Bad starts and spare components are meant to collapse or creep now and then.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        with lab.experiment("recovery"):
            fits = fit_all(lab, draws)
            side_by_side, on_recovery = recovery(lab, draws, fits)
        with lab.experiment("estimates"):
            parameters = estimates(lab, draws, fits)
        with lab.experiment("starts"):
            climbs = random_starts(lab, X)
            restarts, on_starts = starts(lab, X, climbs)
        with lab.experiment("iterations"):
            steps = iterations(lab, X, climbs[-1].means_init)
        with lab.experiment("selection"):
            bic, on_bic = selection(lab, draws)
    with lab.experiment("iris"):
        flowers, on_iris = iris(lab)
    return Parts(
        aim=text.blocks("aim"),
        setup=text.blocks(
            "setup", **asdict(lab.settings), test_rows=TEST_ROWS, points=100 * NEGLIGIBLE
        ),
        method=lab.method(),
        results=[side_by_side, parameters, steps, restarts, bic, flowers],
        conclusions=[*on_recovery, *on_starts, *on_bic, *on_iris],
        questions=text.questions("questions"),
    )
