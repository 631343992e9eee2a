"""Loading modules is most of the time of a small fit, so a fit loads only those that it needs."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

EXAMPLE = "x,y,n\n" + "".join(
    f"{x},{y},40\n" for x, y in enumerate([3, 7, 4, 9, 8, 14, 11, 13, 19, 16, 22, 20], 1)
)
LIBRARIES = {"numpy.ma", "jinja2", "matplotlib", "narwhals", "numba", "pandas", "rich", "scipy"}
OURS = {
    "api": "comparison distribution grid group_table hypotheses likelihood marginal_means planning "
    "prediction profiles publishing robust simulated_data",
    "api.views": "effects fit_tables pictures",
    "families": "bounded checks com_poisson extremes from_scipy frozen gompertz numeric tweedie",
    "inference": "likelihood_ratio null power pvalues rstar surfaces term_tests",
    "likelihood": "averages information of_function of_latent",
    "model": "category_arguments forward reference_grid simulation",
    "optimize": "follower newton",
    "render.plots": "canvas",
    "special": "conway_maxwell owen poisson_gamma quadrature urn",
    "": "integration kernel.compiled",
}
UNNEEDED = {
    ".".join(filter(None, ("likelier", package, name)))
    for package, names in OURS.items()
    for name in names.split()
}
MOST_MODULES = 200
"""Of ours. Each adds a few milliseconds, unless its bytecode is stored."""

COMMAND = "from likelier.cli import main; sys.argv.insert(1, 'fit'); assert main() == 0"
LIBRARY = "import likelier; print(likelier.fit(sys.argv[2], sys.argv[1]))"


def loaded_by(code, *arguments):
    script = f"import sys; {code}; print(*sys.modules, file=sys.stderr)"
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())


@pytest.mark.parametrize(
    ("code", "model"),
    [
        (COMMAND, "y ~ Gamma"),
        (COMMAND, "y ~ Normal(mean=a + b*x)"),
        (COMMAND, "y ~ Binomial(n=n, p=p); logit(p) ~ x"),
        (LIBRARY, "y ~ LogNormal"),
    ],
    ids=["sample", "formula", "sub-model", "library"],
)
def test_a_small_fit_loads_only_what_it_needs(tmp_path, code, model):
    (data := tmp_path / "data.csv").write_text(EXAMPLE)
    loaded = loaded_by(code, data, model)
    assert "likelier.optimize.damped" in loaded
    assert not loaded & (LIBRARIES | UNNEEDED)
    assert sum(name.startswith("likelier") for name in loaded) <= MOST_MODULES


def test_the_unneeded_modules_exist():
    assert [name for name in UNNEEDED if find_spec(name) is None] == []


def test_help_does_not_wait_for_numpy():
    assert "numpy" not in loaded_by("from likelier.cli import main; main(['fit', '--help'])")


@pytest.fixture
def package(tmp_path: Path, monkeypatch):
    (home := tmp_path / "shelf").mkdir()
    deferring = "from likelier.deferral import defer_modules\ndefer_modules(__name__, {!r})"
    (home / "__init__.py").write_text(deferring.format({"book": ["PAGES"]}))
    (home / "book.py").write_text("import time\ntime.sleep(0.05)\nPAGES = 300")
    (home / "torn.py").write_text("raise OSError('torn')")
    monkeypatch.syspath_prepend(tmp_path)
    yield import_module("shelf")
    for name in ("shelf", "shelf.book"):
        sys.modules.pop(name, None)


def test_a_deferred_module_loads_on_first_use_in_any_thread(package):
    from shelf import book

    assert "shelf.book" not in sys.modules
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: book.PAGES, range(4))) == [300] * 4
    book.PAGES = 200
    assert sys.modules["shelf.book"].PAGES == package.PAGES == 200


def test_deferring_hides_no_error(package):
    from shelf import torn

    with pytest.raises(OSError, match="torn"):
        _ = torn.PAGES
    with pytest.raises(ImportError, match="magazine"):
        from shelf import magazine  # noqa: F401
