import pytest

from likelier.data import delimited


@pytest.fixture(params=["short", "long"])
def any_length(request, monkeypatch):
    """Runs a test twice, the second time with every file read as a long one, in pieces."""
    if request.param == "long":
        monkeypatch.setattr(delimited, "LONG_TEXT", 1)
