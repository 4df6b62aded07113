import re
import runpy
from pathlib import Path

import matplotlib
import matplotlib.image
import numpy as np
import pytest
from scipy import stats

matplotlib.use("agg")


@pytest.fixture(scope="module")
def deep_ensemble():
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / "deep_ensemble.py"))


def test_the_demo_prints_sound_scores_and_saves_its_plot(
    deep_ensemble, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    deep_ensemble["main"](patience=50)
    printed = capsys.readouterr().out
    rows = re.findall(r"^(\w+).* ([\d.]+) +([\d.]+) +(\d+)%$", printed, re.MULTILINE)
    table = {name: tuple(map(float, numbers)) for name, *numbers in rows}
    assert list(table) == ["ensemble", "single", "linear"]
    # The targets have a standard deviation of 70, which alone would give an NLL of 5.67.
    for nll, rmse, coverage in table.values():
        assert 5.3 < nll < 5.6
        assert 50 < rmse < 62
        assert 82 <= coverage <= 98
    assert table["ensemble"][:2] < table["single"][:2]
    name = re.search(r"Saved (\S+\.png)", printed)[1]
    assert matplotlib.image.imread(tmp_path / name).std() > 0


def test_the_linear_baseline_is_the_textbook_prediction(deep_ensemble):
    x, y = np.random.default_rng(0).normal(size=(2, 12))
    line, at = stats.linregress(x, y), 3.0
    spread = np.sum((x - x.mean()) ** 2)
    noise = line.stderr**2 * spread
    scale = np.sqrt(noise * (1 + 1 / 12 + (at - x.mean()) ** 2 / spread))
    d = deep_ensemble["least_squares"](x, y, np.array([at]))
    expected = [10, line.intercept + line.slope * at, scale]
    np.testing.assert_allclose(np.ravel([d.df, d.loc, d.scale]), expected, rtol=1e-5)
