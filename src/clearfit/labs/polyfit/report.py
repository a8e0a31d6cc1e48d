"""The experiments in order, and the parts of the report around them."""

from clearfit.labs.polyfit import fits, solvers, sweeps
from clearfit.labs.polyfit.settings import Settings
from clearfit.labs.polyfit.trials import TEST_ROWS
from clearfit.labs.session import Lab, Parts, numbered_conclusions

EXPERIMENTS = {
    "degree": sweeps.against_degree,
    "rows": sweeps.against_rows,
    "penalty": sweeps.against_penalty,
    "solvers": solvers.three_solvers,
}


def run(lab: Lab[Settings]) -> Parts:
    text = lab.text
    with lab.experiment("fits"):
        first_look = fits.curves_and_coefficients(lab)
    findings = lab.findings(EXPERIMENTS)
    return Parts(
        aim=text.blocks("aim"),
        setup=text.blocks("setup", **vars(lab.settings), test_rows=TEST_ROWS),
        method=lab.method(),
        results=[first_look, *(each.section for each in findings)],
        conclusions=numbered_conclusions(findings),
        questions=text.questions("questions"),
    )
