import time

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask import delayed
from distributed import Client, LocalCluster, wait

import likelier as lk

MODEL = "y ~ Poisson(mean=mu); log(mu) ~ x"


def counts(n_groups=60, size=12):
    rng = np.random.default_rng(3)
    n = n_groups * size
    frame = pd.DataFrame(
        {
            "site": np.repeat([f"s{k % 20:02}" for k in range(n_groups)], size),
            "year": np.repeat(2000 + np.arange(n_groups) // 20, size),
            "x": rng.normal(size=n),
            "y": rng.poisson(4, n),
            "unused": "text",
        }
    )
    frame.loc[5, "y"] = -1
    # Shuffled, so that every group spans every partition.
    return frame.iloc[: n - size].sample(frac=1, random_state=1).reset_index(drop=True)


def assert_same(lazy_result, expected):
    keys = ["site", "year", "parameter"]
    found, expected = (t.sort_values(keys, ignore_index=True) for t in (lazy_result, expected))
    assert found.columns.tolist() == expected.columns.tolist()
    for name in found.columns:
        if expected[name].dtype.kind == "f":
            np.testing.assert_allclose(found[name], expected[name], rtol=1e-6)
        else:
            assert found[name].tolist() == expected[name].tolist()


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    options["scheduler_kwargs"] = {"dashboard": False}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as found:
        yield found


@pytest.mark.parametrize(
    "options",
    [{}, {"complete": True, "derive": "exp(mu.x)"}, {"where": {"site": ["s01", "s02"]}}],
    ids=["plain", "complete", "where"],
)
def test_a_cluster_gives_the_answers_found_in_memory(client, options):
    frame = counts()
    lazy = lk.fit_groups(MODEL, dd.from_pandas(frame, npartitions=5), ["site", "year"], **options)
    assert isinstance(lazy, dd.DataFrame)
    assert_same(lazy.compute(), lk.fit_groups(MODEL, frame, ["site", "year"], **options))


def test_a_mistake_in_the_model_shows_before_anything_runs():
    data = dd.from_pandas(counts(), npartitions=2)
    with pytest.raises(lk.ModelError, match="no column 'z'"):
        lk.fit_groups("y ~ Poisson(mu); log(mu) ~ z", data, "site")


def test_a_partition_may_lack_a_label_that_the_model_names(client):
    frame = pd.DataFrame({"g": list("aabbcc"), "sex": list("FMMMMM"), "y": [1, 3, 2, 2, 4, 6]})
    model = 'y ~ Poisson(mean=m*(1 + (sex == "F")))'
    lazy = lk.fit_groups(model, dd.from_pandas(frame, npartitions=6), "g")
    found = lazy.compute().sort_values("g")
    np.testing.assert_allclose(found["estimate"], [4 / 3, 2, 5])


def test_the_answers_survive_the_loss_of_a_worker(client):
    def slowly(part):
        time.sleep(0.15)
        return part

    frame = counts()
    data = dd.from_pandas(frame, npartitions=12).map_partitions(slowly)
    future = client.compute(lk.fit_groups(MODEL, data, ["site", "year"]))
    while not (holders := [worker for worker, keys in client.has_what().items() if keys]):
        time.sleep(0.02)
    assert not future.done()
    client.restart_workers(holders[:1])
    wait(future)
    assert holders[0] not in client.scheduler_info()["workers"]
    assert_same(future.result(), lk.fit_groups(MODEL, frame, ["site", "year"]))


def lazily(model, frame, **options):
    data = dd.from_pandas(frame, npartitions=4, sort=False)
    return lk.fit_groups(model, data, "g", **options).compute().sort_values("g")


def test_a_word_means_the_same_in_every_partition(client):
    frame = pd.DataFrame({"g": ["NA", "NA", "DE", "US"], "y": [1, 3, 5, 7]}).set_index("g")
    table = lazily("y ~ Poisson", frame)
    assert table["g"].tolist() == ["DE", "NA", "US"]
    np.testing.assert_allclose(table["estimate"], [5, 2, 7])
    assert table.attrs["model"] == "y ~ Poisson"


def test_a_filter_means_the_same_in_every_partition(client, tmp_path):
    frame = pd.DataFrame({"plot": ["1.1"] * 2 + ["1.10"] * 2, "g": "a", "y": [1, 3, 20, 40]})
    lazy = lk.fit_groups("y ~ Poisson", dd.from_pandas(frame, 2), by="g", where={"plot": "1.1"})
    found = lazy.compute()
    assert found["estimate"].tolist() == pytest.approx([2])
    lk.report(found, tmp_path / "groups.html")
    page = (tmp_path / "groups.html").read_text(encoding="utf-8")
    assert "2 observations" in page
    assert "left out" not in page


def test_faults_in_the_data_are_raised_when_the_result_is_computed(client):
    frame = pd.DataFrame({"g": list("aaaabbbbcccc"), "x": [*"12341234w-x1"], "y": range(12)})
    with pytest.raises(lk.DataError, match="row 9"):
        lazily("y ~ Poisson; log(mean) ~ x", frame)
    with pytest.raises(lk.DataError, match="where"):
        lazily("y ~ Poisson", frame, where={"g": "a", "y": 11})


def in_parts(*parts):
    """Each partition knows only its own categories, as when each is read from its own file."""
    frames = [pd.DataFrame(part).astype({"g": "category", "dose": "category"}) for part in parts]
    return dd.from_delayed([delayed(frame) for frame in frames], frames[0], verify_meta=False)


PARTS = (
    {"g": list("bbbb"), "dose": [2, 2, 3, 3], "y": [1, 3, 7, 9]},
    {"g": list("aabb"), "dose": [1, 1, 1, 1], "y": [2, 4, 4, 6]},
    {"g": list("aaaa"), "dose": [3, 3, 9, 9], "y": [5, 7, 11, 13]},
)


@pytest.mark.parametrize("known", [True, False])
def test_categories_that_differ_between_partitions_are_levels(client, known):
    data = in_parts(*PARTS)
    data = data if known else data.assign(dose=data["dose"].cat.as_unknown())
    found = lk.fit_groups("y ~ Poisson; log(mean) ~ dose", data, "g").compute()
    estimates = found.set_index(["g", "parameter"])["estimate"].to_dict()
    # The computed frame has the categories 2, 3, 1 and 9, and each level is fitted by its mean.
    ratios = {"b": {"Intercept": 2, "dose[T.3]": 4, "dose[T.1]": 2.5}}
    ratios["a"] = {"Intercept": 6, "dose[T.1]": 0.5, "dose[T.9]": 2}
    expected = {(g, f"mean.{n}"): np.log(r) for g in ratios for n, r in ratios[g].items()}
    assert estimates == pytest.approx(expected)
    assert "dose is '3' here, not '2'" in found.query("g == 'a'")["note"].iloc[0]


def test_categories_that_differ_between_partitions_can_be_completed(client):
    found = lk.fit_groups("y ~ Poisson", in_parts(*PARTS), ["g", "dose"], complete=True).compute()
    means = found.set_index(["g", "dose"])["estimate"].fillna(0).to_dict()
    assert means == pytest.approx(
        {("b", 1): 5, ("b", 2): 2, ("b", 3): 8, ("b", 9): 0}
        | {("a", 1): 3, ("a", 2): 0, ("a", 3): 6, ("a", 9): 12}
    )


@pytest.mark.parametrize(
    ("where", "phrase"),
    [({"g": ["Oslo", "Rmoe"]}, "'Rmoe'.*Did you mean 'Rome'"), ({"y": [1, 8]}, "'8' in column")],
)
def test_a_filter_value_that_no_partition_holds_is_a_slip(client, where, phrase):
    frame = pd.DataFrame({"g": ["Oslo", "Oslo", "Rome", "Rome"], "y": [1, 3, 5, 7]})
    with pytest.raises(lk.DataError, match=phrase):
        lazily("y ~ Poisson", frame, where=where)


def test_a_label_that_no_partition_holds_is_a_slip(client):
    frame = pd.DataFrame({"g": list("aabb"), "sex": list("FMMM"), "y": [1, 3, 2, 2]})
    with pytest.raises(lk.ModelError, match="never holds 'f'"):
        lazily('y ~ Poisson(mean=m*(1 + (sex == "f")))', frame)


def test_a_filter_finds_a_value_among_very_many(client):
    frame = pd.DataFrame({"g": [f"id{k}" for k in range(12_000)], "y": range(12_000)})
    found = lazily("y ~ Poisson", frame, where={"g": ["id5", "id11999"]})
    assert found["estimate"].tolist() == pytest.approx([11999, 5])


@pytest.mark.parametrize("levels", [[1, 2], ["lo", "hi"]])
def test_an_ordered_categorical_keeps_its_levels_and_their_order(client, levels):
    g = pd.Categorical(levels * 2, levels, ordered=True)
    frame = pd.DataFrame({"s": "u", "g": g, "y": [1.0, 5, 2, 6]})
    lazy = lk.fit_groups("y ~ Normal; mean ~ g", dd.from_pandas(frame, 2), "s")
    found = lazy.compute().set_index("parameter")["estimate"]
    assert found[f"mean.g[T.{levels[1]}]"] == pytest.approx(4)


def test_the_keys_of_an_aggregate_are_columns(client):
    frame = pd.DataFrame({"s": list("aabb"), "k": [1, 2, 1, 2], "y": [1, 3, 5, 9]})
    sums = dd.from_pandas(frame, 2).groupby(["s", "k"]).sum()
    found = lk.fit_groups("y ~ Poisson", sums, "s").compute().sort_values("s")
    assert found["estimate"].tolist() == pytest.approx([2, 7])
