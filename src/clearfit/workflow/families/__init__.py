"""The models that the commands offer. To add one, write its file and list its class here."""

from typing import Any

from clearfit.errors import UserError, quoted
from clearfit.workflow.families.base import Family
from clearfit.workflow.families.linear import Linear, Logistic
from clearfit.workflow.families.linear_svm import LinearSvm
from clearfit.workflow.families.naive_bayes import NaiveBayes
from clearfit.workflow.families.neighbours import Neighbours
from clearfit.workflow.families.svm import Svm
from clearfit.workflow.families.tree import Tree
from clearfit.workflow.options import FitOptions, choices

# The first that serves a task is its default.
FAMILIES: tuple[type[Family], ...] = (
    Logistic,
    Linear,
    NaiveBayes,
    Tree,
    Neighbours,
    Svm,
    LinearSvm,
)


def families_for(regression: bool) -> list[type[Family]]:
    """Those that predict a quantity, or those that predict a label."""
    task = "regression" if regression else "classification"
    return [family for family in FAMILIES if task in family.tasks]


def family_named(name: str) -> type[Family]:
    """The family that --model names, whatever its case and hyphens."""
    wanted = _letters(name)
    for family in FAMILIES:
        names = (family.name, *family.aliases, *(each.__name__ for each in family.estimators))
        if wanted in map(_letters, names):
            return family
    known = choices([family.name for family in FAMILIES])
    raise UserError(f"--model {quoted(name)} is not available. Use {known}.")


def family_of(estimator: Any) -> type[Family]:
    """The family that fitted this estimator."""
    for family in FAMILIES:
        if isinstance(estimator, family.estimators):
            return family
    raise ValueError(f"No command fits a {type(estimator).__name__}.")


def make_recipe(options: FitOptions, regression: bool) -> Family:
    """The family that was asked for, or the task's default, with its options checked."""
    suited = families_for(regression)
    family = suited[0] if options.model is None else family_named(options.model)
    if family not in suited:
        raise UserError(
            f"--model {family.name} predicts a label, and the target is a quantity. Use --model "
            f"{choices([each.name for each in suited])}, or give --task classification."
        )
    for setting in options.given_settings():
        if setting not in family.settings:
            takers = choices([each.name for each in suited if setting in each.settings])
            raise UserError(
                f"--{setting.replace('_', '-')} does not apply to --model {family.name}. "
                f"Leave it out, or use --model {takers}."
            )
    if options.weight is not None and not family.takes_weights:
        takers = choices([each.name for each in suited if each.takes_weights])
        raise UserError(
            f"--model {family.name} cannot take weights. "
            f"Leave --weight out, or use --model {takers}."
        )
    return family(options, regression)


def _letters(name: str) -> str:
    return "".join(filter(str.isalpha, name.lower()))
