"""The numbers that displays give, against NumPy's."""

import re

import numpy as np
import pytest

TENSOR_MIME = "application/vnd.tensorbook.tensor+json"


def samples():
    random = np.random.default_rng(5)
    holed = random.normal(size=(300, 211)).astype("f4")
    holed[random.random(holed.shape) < 0.01] = np.nan
    holed[250, 7] = -np.inf
    return {
        "with holes": holed,
        "far from zero": random.normal(1e6, 1e-2, size=70_001),
        "half": random.exponential(size=(9, 40, 31)).astype("f2"),
        "column-major": np.asfortranarray(random.integers(-900, 30_000, size=(120, 77), dtype="i4")),
    }


def test_statistics_and_histograms_match_numpy(kernel):
    for name, array in samples().items():
        np.save(kernel.folder / "x.npy", array)
        card = kernel.run('let x = Tensor::load("x.npy")?;\n&x')
        finite = array[np.isfinite(array)].astype("f8")
        stats = card.data[TENSOR_MIME]["tensors"][0]["stats"]
        expected = {"min": finite.min(), "max": finite.max(), "mean": finite.mean()}
        expected |= {"nan": np.isnan(array).sum(), "inf": np.isinf(array).sum()}
        assert stats == pytest.approx(expected, rel=1e-7), name
        assert float(re.search(r"std (\S+)", card.result)[1]) == pytest.approx(finite.std(ddof=1), rel=1e-3)
        if stats["nan"]:
            assert f"NaN, first at {np.argwhere(np.isnan(array))[0].tolist()}" in card.result

        low, high = np.quantile(finite, [0.02, 0.9]).tolist()
        hist = kernel.run(f"x.hist().bins(37).range({low!r}, {high!r})").result
        counts = [int(count.replace(",", "")) for count in re.findall(r" to \S+ +([\d,]+)", hist)]
        assert counts == np.histogram(finite, 37, (low, high))[0].tolist(), name
