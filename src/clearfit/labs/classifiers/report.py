"""The classifiers lab's experiments, in the report's order."""

from collections.abc import Callable
from functools import partial

from clearfit.labs.classifiers import boundaries, margins, neighbours, students, trees
from clearfit.labs.classifiers.settings import Settings
from clearfit.labs.draws import TEST_ROWS
from clearfit.labs.session import Finding, Lab, Parts
from clearfit.report.document import Bullets

EXPERIMENTS: dict[str, Callable[[Lab[Settings]], Finding]] = {
    "students": students.students,
    "two": partial(boundaries.boundaries, "two"),
    "three": partial(boundaries.boundaries, "three"),
    "node": trees.one_node,
    "depth": trees.depth,
    "margins": margins.margins,
    "k": neighbours.choosing_k,
    "wine": neighbours.wine,
}


def run(lab: Lab[Settings]) -> Parts:
    text, findings = lab.text, []
    for key, experiment in EXPERIMENTS.items():
        with lab.experiment(key):
            findings.append(experiment(lab))
    method = [
        text.section(f"method.{key}", *text.blocks(f"method.{key}.text"))
        for key in text.template("method")
    ]
    return Parts(
        aim=text.blocks("aim"),
        setup=text.blocks("setup", draws=lab.settings.draws, test=TEST_ROWS),
        method=[*method, text.section("listing", *text.blocks("listing.text"), lab.listing())],
        results=[each.section for each in findings],
        conclusions=[Bullets([each.conclusion for each in findings], is_numbered=True)],
        questions=text.questions("questions"),
    )
