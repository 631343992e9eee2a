import pytest


@pytest.fixture(scope="session")
def session_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache") / "kernels"


@pytest.fixture(autouse=True)
def _own_settings(monkeypatch, session_cache):
    monkeypatch.setenv("LIKELIER_CACHE", str(session_cache))
    monkeypatch.delenv("LIKELIER_KERNEL", raising=False)
    monkeypatch.delenv("LIKELIER_THREADS", raising=False)


@pytest.fixture(params=["numpy", "numba"])
def path(request, monkeypatch):
    """Runs a test once on each path."""
    monkeypatch.setenv("LIKELIER_KERNEL", request.param)
    return request.param
