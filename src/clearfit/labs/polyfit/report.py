"""The experiments in order, and the parts of the report around them."""

from clearfit.labs.polyfit import fits, solvers, sweeps
from clearfit.labs.polyfit.settings import Settings
from clearfit.labs.polyfit.trials import TEST_ROWS
from clearfit.labs.session import Lab, Parts
from clearfit.report.document import Bullets

EXPERIMENTS = {
    "degree": sweeps.against_degree,
    "rows": sweeps.against_rows,
    "penalty": sweeps.against_penalty,
    "solvers": solvers.three_solvers,
}
METHOD = ("model", "closed_form", "penalty", "descent", "conjugate")


def run(lab: Lab[Settings]) -> Parts:
    text, findings = lab.text, []
    with lab.experiment("fits"):
        first_look = fits.curves_and_coefficients(lab)
    for key, experiment in EXPERIMENTS.items():
        with lab.experiment(key):
            findings.append(experiment(lab))
    method = [text.section(f"method.{key}", *text.blocks(f"method.{key}.text")) for key in METHOD]
    return Parts(
        aim=text.blocks("aim"),
        setup=text.blocks("setup", **vars(lab.settings), test_rows=TEST_ROWS),
        method=[*method, text.section("listing", *text.blocks("listing.text"), lab.listing())],
        results=[first_look, *(section for section, _ in findings)],
        conclusions=[Bullets([conclusion for _, conclusion in findings], is_numbered=True)],
        questions=text.questions("questions"),
    )
