from types import SimpleNamespace

import numpy as np
from matplotlib.figure import Figure

from jaxrl.workflows.pgmorl.plots import plot_fronts


def test_a_stalled_front_has_the_warm_ups_color_and_no_negative_generation(tmp_path, monkeypatch):
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, path: figures.append(figure))
    rows = [{"update": update, "generation_ended": True} for update in range(1, 33)]
    returns = np.tile([[1.0, 2], [2, 1]], (32, 1, 1))
    state = SimpleNamespace(offspring_returns=returns, origin=np.zeros(2))
    plot_fronts(SimpleNamespace(path=tmp_path, metrics=rows), "", state, ("a", "b"), {})

    axes, bar = figures[0].axes
    on_top = axes.collections[-1]
    np.testing.assert_array_equal(on_top.get_offsets(), returns[0])
    np.testing.assert_array_equal(on_top.get_array(), [0, 0])
    assert {dots.get_clim() for dots in axes.collections} == {(0, 31)}
    assert bar.get_ylim() == (0, 31) and bar.get_yticks()[[0, -1]].tolist() == [0, 31]
