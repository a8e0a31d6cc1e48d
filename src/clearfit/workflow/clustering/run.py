"""`clearfit cluster`, from a file or a frame to results that are ready to write."""

import io
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import polars as pl

from clearfit.persistence.places import check_output
from clearfit.tables import ReadOptions, write_csv
from clearfit.workflow.calls import from_keywords
from clearfit.workflow.clustering.options import ClusterOptions
from clearfit.workflow.clustering.report import cluster_document
from clearfit.workflow.clustering.result import Clustering, cluster_table
from clearfit.workflow.clustering.summary import describe, summarise
from clearfit.workflow.fitting import silent
from clearfit.workflow.outputs import Contents, Outcome, ReportOptions, check_folder
from clearfit.workflow.runs import inputs_of, open_tables, source_name
from clearfit.workflow.sources import credit_of

LABELS_FILE = "labels.csv"


@dataclass(frozen=True, repr=False, eq=False)
class Clusters(Outcome):
    columns: dict[str, pl.Series] = field(default_factory=dict)  # Those of labels.csv.
    made_by: ClassVar[str] = "cluster"

    @property
    def labels(self) -> pl.DataFrame:
        """A row for each of the table's, in its order. Unlike the file, it escapes nothing."""
        return pl.DataFrame(self.columns)

    def contents(self, format: str | None = None, lang: str | None = None) -> Contents:
        (files, escaped), labels = super().contents(format, lang), io.BytesIO()
        escaped += write_csv(self.columns, labels, for_excel=True)
        return Contents({LABELS_FILE: labels.getvalue()} | files, escaped)


def find_clusters(
    data: Any, k: int | None = None, *, out: str | os.PathLike[str] | None = None, **flags: Any
) -> Clusters:
    """Group a table's rows, as `clearfit cluster` does.

    `data` is a pandas or Polars frame, a path, or a name such as "sample:iris". The command's flags
    are keywords: `model="kmeans"`, `keep=["id"]`, `lang="zh"`. Nothing is written unless `out`
    names a folder.

    The result has `.labels`, `.summary` and `.write(folder, format)`. A notebook shows its report.
    """
    keywords, classes = flags | {"k": k}, (ClusterOptions, ReadOptions, ReportOptions)
    options, reading, report = from_keywords(data, keywords, *classes)
    folder = None if out is None else Path(out)
    _, outcome = run_cluster(data, folder, options, reading, report)
    if folder is not None:
        outcome.write(folder)
    return outcome


def run_cluster(
    data: Any,
    out: Path | None,
    options: ClusterOptions,
    reading: ReadOptions,
    report: ReportOptions,
    progress: Callable[[str], None] = silent,
) -> tuple[Clustering, Clusters]:
    """`out` is only checked, so that no work is done in vain."""
    inputs = inputs_of(data)
    if out is not None:
        check_output(out / LABELS_FILE, inputs)
        check_folder(out, inputs, report, Clusters.made_by)
    table, _ = open_tables(data, None, reading)
    result = cluster_table(table, options, reading, progress)
    document = partial(cluster_document, result, credit_of(source_name(data) or ""))
    summary, description = summarise(result), describe(result)
    return result, Clusters(None, summary, description, document, report, inputs, result.labelled())
