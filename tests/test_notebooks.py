"""The notebooks run from top to bottom at a small size, with no outside file, and draw plots."""

from pathlib import Path

import pytest

NOTEBOOKS = sorted((Path(__file__).parent.parent / "experiments" / "notebooks").glob("*.ipynb"))


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs(path, tmp_path, monkeypatch):
    nbclient = pytest.importorskip("nbclient", reason="needs nbclient: pip install '.[dev]'")
    monkeypatch.setenv("JAXRL_SMALL", "1")
    monkeypatch.chdir(tmp_path)
    notebook = nbclient.execute(pytest.importorskip("nbformat").read(path, as_version=4))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
