"""The experiments in order, and the parts of the report around them."""

from clearfit.labs.descent import five_points, noisy, race, scaling
from clearfit.labs.descent.settings import Settings
from clearfit.labs.session import Lab, Parts, numbered_conclusions

EXPERIMENTS = {
    "line": five_points.first_descent,
    "rates": five_points.three_rates,
    "scaling": scaling.standardising,
    "noisy": noisy.noisy_fits,
    "race": race.five_optimisers,
}


def run(lab: Lab[Settings]) -> Parts:
    text = lab.text
    findings = lab.findings(EXPERIMENTS)
    return Parts(
        aim=text.blocks("aim"),
        setup=text.blocks("setup"),
        method=lab.method(),
        results=[each.section for each in findings],
        conclusions=numbered_conclusions(findings),
        questions=text.questions("questions", **five_points.worked_step(lab.settings.rate)),
    )
