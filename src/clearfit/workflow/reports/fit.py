"""The parts of a fit's report, in order: what a manager needs first, and the details last."""

from pathlib import PurePath

from clearfit._text import count_of, translated
from clearfit.report.document import Block, Document, Section
from clearfit.report.prose import Text
from clearfit.workflow.fitting import FitResult
from clearfit.workflow.reports import making, performance, verdict
from clearfit.workflow.reports.curves import curves_section, threshold_section
from clearfit.workflow.reports.data import data_section, target_section
from clearfit.workflow.reports.effects import effects_blocks
from clearfit.workflow.reports.importance import importance_blocks, importances
from clearfit.workflow.reports.inference import inference_sections
from clearfit.workflow.reports.ranking import rankings
from clearfit.workflow.reports.residuals import residuals_section
from clearfit.workflow.reports.words import texts


def fit_document(result: FitResult, lang: str) -> Document:
    """Figures are drawn only when it is rendered."""
    text, model = texts(lang), result.model
    ranked, ranking = importances(result), rankings(result)
    event = ranking[0] if ranking and model.positive is not None else None
    blocks: list[Block] = [
        verdict.verdict_section(result, event, ranked, text),
        verdict.findings_section(result, text),
        _data(result, text),
        target_section(result, text),
        performance.metrics_section(result, text),
    ]
    if model.is_regression:
        blocks.append(residuals_section(result, text))
    else:
        blocks.append(performance.confusion_section(result, text))
        blocks += [curves_section(result, ranking, text)] if ranking else []
        blocks += [threshold_section(result, event, text)] if model.positive is not None else []
    drivers = [*importance_blocks(result, ranked, text), *effects_blocks(result, text)]
    blocks += [
        text.section("drivers", *drivers),
        *inference_sections(result, text),
        making.convergence_section(result, text),
        making.making_section(result, text),
    ]
    subtitle = text.inline(
        "subtitle",
        data=PurePath(result.table.name).name,
        rows=translated(count_of(len(result.y), "row"), text.lang),
        model=text(f"models.{result.recipe.name}"),
    )
    return Document(
        text("title", target=model.target), text.lang, blocks, subtitle, making.footer(text)
    )


def _data(result: FitResult, text: Text) -> Section:
    model = result.model
    predictors = [column for column in model.columns if column.name != model.target]
    read = data_section(result.table, predictors, result.notes, text.lang, result.values)
    use = text.blocks("data.use", rows=len(result.y))
    if result.missing_cells:
        cells = translated(count_of(result.missing_cells, "cell"), text.lang)
        use += text.blocks("data.gaps", cells=cells)
    if any(column.levels for column in predictors):
        use += text.blocks("data.pooled")
    return Section(read.title, [*read.blocks, *use])
