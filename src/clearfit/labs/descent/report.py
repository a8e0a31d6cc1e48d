"""The experiments in order, and the parts of the report around them."""

from clearfit.labs.descent import five_points, noisy, race, scaling
from clearfit.labs.descent.settings import Settings
from clearfit.labs.session import Lab, Parts
from clearfit.report.document import Bullets

EXPERIMENTS = {
    "line": five_points.first_descent,
    "rates": five_points.three_rates,
    "scaling": scaling.standardising,
    "noisy": noisy.noisy_fits,
    "race": race.five_optimisers,
}
METHOD = ("loss", "gradient", "closed_form", "stability", "standardising", "variants")


def run(lab: Lab[Settings]) -> Parts:
    text, findings = lab.text, []
    for key, experiment in EXPERIMENTS.items():
        with lab.experiment(key):
            findings.append(experiment(lab))
    method = [text.section(f"method.{key}", *text.blocks(f"method.{key}.text")) for key in METHOD]
    return Parts(
        aim=text.blocks("aim"),
        setup=text.blocks("setup"),
        method=[*method, text.section("listing", *text.blocks("listing.text"), lab.listing())],
        results=[section for section, _ in findings],
        conclusions=[Bullets([conclusion for _, conclusion in findings], is_numbered=True)],
        questions=text.questions("questions", **five_points.worked_step(lab.settings.rate)),
    )
