"""The logistic lab's experiments, in the report's order."""

import warnings

from sklearn.exceptions import ConvergenceWarning

from clearfit.labs.draws import TEST_ROWS
from clearfit.labs.logistic import descent, gaussians, losses, marks, overfitting
from clearfit.labs.logistic.settings import Settings
from clearfit.labs.session import Lab, Parts, numbered_conclusions
from clearfit.linear.separation import SeparationWarning

EXPERIMENTS = {
    "line": losses.least_squares,
    "losses": losses.two_losses,
    "hours": descent.hours,
    "separation": descent.separation,
    "scaling": descent.scaling,
    "marks": marks.marks,
    "penalty": gaussians.penalty,
    "optimisers": gaussians.optimisers,
    "overfitting": overfitting.overfitting,
}


def run(lab: Lab[Settings]) -> Parts:
    text = lab.text
    with warnings.catch_warnings():
        # Unfinished runs and separable classes are what the experiments set out to show.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", SeparationWarning)
        findings = lab.findings(EXPERIMENTS)
    return Parts(
        aim=text.blocks("aim"),
        setup=text.blocks("setup", draws=lab.settings.draws, test=TEST_ROWS),
        method=lab.method(model=losses.sigmoid_figure(text)),
        results=[each.section for each in findings],
        conclusions=numbered_conclusions(findings),
        questions=text.questions("questions", **lab.results["hours"]),
    )
