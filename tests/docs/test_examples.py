"""Every example in the manual runs, and prints what its page shows."""

import runpy
import shutil

import pytest
from docs.manual import PAGES, ROOT, agree, run_page


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    text = page.read_text(encoding="utf-8")
    if "from iminuit" in text:
        pytest.importorskip("iminuit")
    outcomes = run_page(page)
    assert len(outcomes) == text.count("```python") + text.count("```bash")
    for outcome in outcomes:
        example, shown = outcome.example, outcome.example["shown"]
        if shown is not None or example["language"] == "python":
            assert agree(shown or "", outcome.printed), (
                f"{example['code']}\nnow prints\n\n{outcome.printed}\n"
                "If that is right, run python tests/docs/manual.py."
            )


@pytest.mark.parametrize(
    ("printed", "same"),
    [
        ("p  0.1234 of 60, 6.53e-13", True),
        ("p 0.1235 of 60, 6.52e-13", True),
        ("p 0.1236 of 60, 6.53e-13", False),
        ("p -0.1234 of 60, 6.53e-13", False),
        ("p 0.1234 of 61, 6.53e-13", False),
        ("p 0.1234 of 60, 6.53e-12", False),
        ("q 0.1234 of 60, 6.53e-13", False),
        ("p 0.1234 of 60, NaN", False),
    ],
)
def test_only_spacing_and_the_last_decimal_may_differ(printed, same):
    assert agree("p 0.1234 of 60, 6.53e-13", printed) == same


def test_digits_past_the_tolerance_of_a_search_may_differ():
    assert agree("495.180327", "495.180325")
    assert not agree("495.180327", "495.190327")


def test_each_picture_is_used_and_is_small():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    for picture in (ROOT / "docs" / "img").iterdir():
        assert f"img/{picture.name})" in text
        assert picture.stat().st_size < 60_000


def test_the_simulated_data_come_from_their_script(tmp_path):
    runpy.run_path(shutil.copy(ROOT / "examples" / "simulate.py", tmp_path), run_name="__main__")
    made = list(tmp_path.glob("*.csv"))
    assert made
    for path in made:
        assert path.read_text() == (ROOT / "examples" / path.name).read_text()
