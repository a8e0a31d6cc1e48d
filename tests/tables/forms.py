"""Save rows of Python values in each type of file."""

import csv
import datetime
import io
import json
import zipfile

import polars as pl
import xlsxwriter
import xlwt


def as_csv(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def as_xlsx(rows=(), merged=(), hidden=(), **sheets):
    file = io.BytesIO()
    options = {"default_date_format": "dd/mm/yy", "nan_inf_to_errors": True}
    with xlsxwriter.Workbook(file, options) as book:
        for name, content in (sheets or {"Data": rows}).items():
            sheet = book.add_worksheet(name)
            for span in merged:
                sheet.merge_range(span, "")
            for at, row in enumerate(content):
                sheet.write_row(at, 0, row)
            if name in hidden:
                sheet.hide()
    return file.getvalue()


def as_xls(rows):
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Data")
    dated, plain = xlwt.easyxf(num_format_str="dd/mm/yy"), xlwt.easyxf()
    for at, row in enumerate(rows):
        for column, cell in enumerate(row):
            sheet.write(at, column, cell, dated if isinstance(cell, datetime.date) else plain)
    book.save(file)
    return file.getvalue()


def as_parquet(rows):
    file = io.BytesIO()
    pl.DataFrame(rows[1:], schema=rows[0], orient="row").write_parquet(file)
    return file.getvalue()


def as_jsonl(rows):
    records = (
        {name: cell for name, cell in zip(rows[0], row, strict=True) if cell is not None}
        for row in rows[1:]
    )
    return "".join(json.dumps(record, default=str) + "\n" for record in records).encode()


def as_arff(rows, kinds, sparse=False):
    lines = ["% A comment", "@RELATION test"]
    lines += [f"@ATTRIBUTE\t'{name}'\t{kind}" for name, kind in zip(rows[0], kinds, strict=True)]
    lines.append("@DATA")
    for row in rows[1:]:
        cells = ["?" if cell is None else str(cell) for cell in row]
        pairs = ", ".join(f"{at} {cell}" for at, cell in enumerate(cells) if cell != "0")
        lines.append(f"{{{pairs}}}" if sparse else ",".join(cells))
    return "\n".join(lines).encode()


def as_svmlight(rows):
    pairs = [[f"{at}:{cell}" for at, cell in enumerate(row[:-1], 1) if cell] for row in rows[1:]]
    lines = (" ".join([str(row[-1]), *each]) for row, each in zip(rows[1:], pairs, strict=True))
    return "\n".join(lines).encode()


def as_zip(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()
