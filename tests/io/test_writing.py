import csv
import errno
import json
import os
import signal
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

from sfumato.io.folder import OutputFolder
from sfumato.io.writers import Sheet, beside, to_json, write_csv, write_parquet, write_xlsx


def test_csv_cells_are_never_formulas(tmp_path):
    risky = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1"]
    harmless = ["007", "-3.5", "+8613800138000", "-", "a=b", 'say "hi",\nthen']
    write_csv(path := tmp_path / "a.csv", pl.DataFrame({"=name": risky + harmless, "^x$": np.nan}))
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "^x$"]
    assert rows == [[cell, ""] for cell in ["'" + cell for cell in risky] + harmless]


def test_only_text_that_needs_it_gets_a_byte_order_mark(tmp_path):
    write_csv(path := tmp_path / "a.csv", [pl.DataFrame({"a": [cell]}) for cell in "中b"])
    assert path.read_bytes() == "a\n中\nb\n".encode("utf-8-sig")
    write_csv(path, pl.DataFrame({"a": ["b"]}))
    assert path.read_bytes() == b"a\nb\n"


def test_parquet_in_batches(tmp_path):
    frames = [pl.DataFrame({"*": ["=1", "b"], "x": [k, k + 0.5]}) for k in (1.0, 2.0, 3.0)]
    write_parquet(tmp_path / "a.parquet", iter(frames))
    assert pl.read_parquet(tmp_path / "a.parquet").rows() == [r for f in frames for r in f.rows()]


def test_parquet_passes_on_an_error_in_a_later_batch(tmp_path):
    frames = (pl.DataFrame({"x": [1 / k]}) for k in (2, 1, 0))
    with pytest.raises(ZeroDivisionError):
        write_parquet(tmp_path / "a.parquet", frames)


def test_results_keep_their_names_beside_the_input():
    carried = {name: pl.Series([name]) for name in ("cluster", "cluster_input", "a")}
    joined = beside(carried, pl.DataFrame({"cluster": [0]}))
    assert joined.columns == ["cluster_input", "cluster_input_2", "a", "cluster"]


def test_json_is_strict():
    data = {"a": np.array([1.5, np.nan]), "b": np.int64(2), "c": (np.True_, np.inf)}
    assert json.loads(to_json(data)) == {"a": [1.5, None], "b": 2, "c": [True, None]}


def test_workbook_text_stays_text(tmp_path):
    sheet = Sheet("cut at 0.5: [a/b] " * 3, [[0.5, "=2+2"]], ["=1+1", "http://a"], ["007"])
    write_xlsx(tmp_path / "a.xlsx", [sheet, sheet], decimals=2)
    first, _ = openpyxl.load_workbook(tmp_path / "a.xlsx")
    cells = [(cell.value, cell.data_type) for row in first.iter_rows() for cell in row][1:]
    assert cells == [("=1+1", "s"), ("http://a", "s"), ("007", "s"), (0.5, "n"), ("=2+2", "s")]
    assert first["B2"].number_format == "0.00"


def publish(path, files, force=False, failure=None, source="data.csv"):
    with OutputFolder(path, force, "cluster", [Path(source)]) as folder:
        for name, content in files.items():
            folder.file(name).write_text(content)
        if failure:
            raise failure
    return folder.path


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


def test_default_folders_are_never_reused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [publish(None, {"a": "1"}).name for _ in range(2)] == ["data-cluster", "data-cluster-2"]


def test_a_used_folder_needs_force_and_keeps_only_foreign_files(tmp_path):
    summary = json.dumps({"sfumato": "1", "files": ["a", "report", "summary.json", "../mine"]})
    out = publish(tmp_path / "out", {"a": "old", "report": "old", "summary.json": summary})
    for folder in (out, tmp_path):
        (folder / "mine").write_text("mine")
    with pytest.raises(ValueError, match="--force"):
        publish(out, {"a": "new"})
    publish(out, {"a": "new"}, force=True)
    assert contents(out) == {"a": "new", "mine": "mine"}
    assert (tmp_path / "mine").exists()


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "disk full")])
def test_a_failure_leaves_nothing_and_harms_nothing(tmp_path, failure):
    out = publish(tmp_path / "out", {"a": "old"})
    for path in (out, tmp_path / "new" / "deep"):
        with pytest.raises(type(failure)):
            publish(path, {"a": "half", "b": "half"}, force=True, failure=failure)
    assert contents(out) == {"a": "old"}
    assert list(tmp_path.iterdir()) == [out]


def test_ctrl_c_cannot_mix_two_results(tmp_path, monkeypatch):
    out, replace = publish(tmp_path / "out", {"a": "old", "b": "old"}), os.replace

    def interrupted(*paths):
        replace(*paths)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(os, "replace", interrupted)
    publish(out, {"a": "new", "b": "new"}, force=True)
    assert contents(out) == {"a": "new", "b": "new"}


def test_the_input_is_never_overwritten(tmp_path):
    out = publish(tmp_path / "out", {"a": "input"})
    with pytest.raises(ValueError, match="is the input"):
        publish(out, {"a": "new"}, force=True, source=out / "a")
    assert contents(out) == {"a": "input"}
