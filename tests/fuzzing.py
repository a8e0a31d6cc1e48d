"""Damage files by a seed, use them, and print each failure that is not a clean refusal.

    python tests/fuzzing.py models|tables FIRST_SEED LAST_SEED FOLDER

It is a program, since a fault in compiled code ends the process. The seed at work is in FOLDER.
"""

import datetime
import faulthandler
import gzip
import io
import json
import random
import sys
import traceback
import warnings
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
from tables import forms

import clearfit
from clearfit.errors import ModelFileError, UserError
from clearfit.persistence.archive import read_archive, write_archive
from clearfit.tables import ReadOptions, infer_columns, read_table

PINNED = Path(__file__).parent / "persistence" / "format1"
EXPECTED = json.loads((PINNED / "expected.json").read_text(encoding="utf-8"))
HANG_SECONDS = 300  # A first call compiles.
ODD_VALUES = [None, True, False, 0, 1, -1, 3, 10**6, 2**70, 0.5, -1e300, "", "x", [], [1], ["x"]]
ODD_VALUES += [{"type": "float", "value": "nan"}, {"type": "array", "value": 0}]
ARRAY_DAMAGE = [
    lambda a: a[:0],
    lambda a: a[1:],
    lambda a: a[..., 1:],
    lambda a: a[0],
    lambda a: a[None],
    lambda a: a[..., None],
    lambda a: a.T,
    lambda a: a[::-1],
    lambda a: np.concatenate([a, a]),
    lambda a: a.astype(a.dtype.newbyteorder()),
    np.zeros_like,
    *[lambda a, v=v: np.full_like(a, v) for v in (-7, 10**9, np.nan, np.inf)],
    *[lambda a, t=t: a.astype(t) for t in ("f2", "f8", "i1", "u8", "c16", "?", "U3")],
]
ODD_BYTES = b"\" ' , ; \t \r \0 \xff { } [ : % ? - 1e999 99999999999999999999 < & \\ @".split(b" ")
ODD_BYTES += [b"\n", b" ", b""]


def places(data):
    """Every (container, key) in JSON data."""
    for key in range(len(data)) if isinstance(data, list) else data:
        yield data, key
        if isinstance(data[key], list | dict):
            yield from places(data[key])


def damage_json(model, rng):
    found = list(places(model))
    (holder, key), (other, other_key) = rng.choices(found, k=2)
    if rng.random() < 0.1:
        del holder[key]
    else:
        holder[key] = json.loads(json.dumps(rng.choice([*ODD_VALUES, *[other[other_key]] * 4])))


def try_model(rng, path):
    name = rng.choice(list(EXPECTED))
    with (PINNED / f"{name}.clearfit").open("rb") as file:
        encoded, arrays = read_archive(file)
    if rng.random() < 0.5:
        damage_json(encoded, rng)
    else:
        at = rng.randrange(len(arrays))
        try:
            arrays[at] = np.asarray(rng.choice(ARRAY_DAMAGE)(arrays[at]))
        except (IndexError, ValueError, OverflowError):
            return  # That damage does not apply to this array.
    with path.open("wb") as file:
        write_archive(file, encoded, arrays)
    try:
        model = clearfit.load(path)
    except ModelFileError:
        return
    for method in ("predict", EXPECTED[name]["method"]):
        try:
            getattr(model, method, model.predict)(EXPECTED[name]["rows"])
        except ValueError:
            return


@cache
def sound_tables():
    rows = [["size", "city", "day", "label"]]
    rows += [[n / 4, "北京, x"[: n % 5], datetime.date(2024, 1, n), n % 2] for n in range(1, 9)]
    numbers = [["a", "b", "label"], *([n, n % 3 / 2, n % 2] for n in range(8))]
    text, kinds = forms.as_csv(rows), ["integer", "real", "{0,1}"]
    return [
        *(form(rows) for form in (forms.as_xlsx, forms.as_xls, forms.as_parquet, forms.as_jsonl)),
        *(text, text.decode().encode("utf-16"), text.decode().encode("gbk")),
        *(gzip.compress(text, mtime=0), forms.as_zip({"a.csv": text})),
        *(forms.as_arff(numbers, kinds), forms.as_arff(numbers, kinds, sparse=True)),
        *(forms.as_csv(numbers, " "), forms.as_svmlight(numbers)),
    ]


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(data) + 1)
        new = rng.choice([rng.randbytes(1), rng.choice(ODD_BYTES)])
        data[at : at + rng.choice([len(new)] * 6 + [0, 0, 7, len(data)])] = new
    return bytes(data)


def try_table(rng, path):
    data = rng.choice(sound_tables())
    if data.startswith(b"PK") and rng.random() < 0.7:  # Or a checksum would catch it all.
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        name = rng.choice([name for name in members if "theme" not in name and "Props" not in name])
        data = forms.as_zip(members | {name: damaged(members[name], rng)})
    else:
        data = damaged(data, rng)
    path.write_bytes(data)
    try:
        infer_columns(read_table(str(path), ReadOptions()), ReadOptions(), {})
    except UserError:
        return


def main(kind, first, last, folder):
    warnings.simplefilter("ignore")
    faulthandler.enable()
    for seed in range(int(first), int(last) + 1):
        Path(folder, "seed").write_text(str(seed), encoding="utf-8")
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        try:
            {"models": try_model, "tables": try_table}[kind](random.Random(seed), Path(folder, "f"))
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # A panic in Rust is not an Exception.
            frames = traceback.extract_tb(error.__traceback__)
            at = [frame for frame in frames if "clearfit" in frame.filename] or frames
            print(
                seed,
                f"{Path(at[-1].filename).name}:{at[-1].lineno}",
                ascii(error)[:120],
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
