"""The naive Bayes lab's report."""

from clearfit.labs.naive_bayes import cases
from clearfit.labs.naive_bayes.features import features
from clearfit.labs.naive_bayes.overlap import check_covariance, impossible, overlap
from clearfit.labs.naive_bayes.trials import NEGLIGIBLE, SHOWN_ROWS, TEST_ROWS, BayesLab
from clearfit.labs.session import Parts


def run(lab: BayesLab) -> Parts:
    text, settings = lab.text, lab.settings
    check_covariance(settings.variance, settings.covariance)
    with lab.experiment("overlap"):
        sweep, on_overlap = overlap(lab)
    with lab.experiment("cases"):
        contests = cases.contests(lab)
        four_cases = cases.section(lab, contests)
    with lab.experiment("features"):
        richer, on_features = features(lab, contests)
    setup = text.blocks(
        "setup",
        rows=settings.rows,
        draws=settings.draws,
        test_rows=TEST_ROWS,
        shown=min(SHOWN_ROWS, settings.rows),
        points=100 * NEGLIGIBLE,
    )
    return Parts(
        aim=text.blocks("aim"),
        setup=setup,
        method=lab.method(),
        results=[sweep, impossible(lab), four_cases, richer],
        conclusions=[*on_overlap, *cases.conclusion(lab, contests), *on_features],
        questions=text.questions("questions"),
    )
