"""The options of a comparison. It imports nothing heavy, so that `--help` can list them at once."""

from typing import Literal, NamedTuple, get_args

Criterion = Literal["aic", "aicc", "bic"]
ComparisonPicture = Literal["ranking", "data"]
COMPARISON_PICTURES = get_args(ComparisonPicture)


class Names(NamedTuple):
    short: str
    full: str
    weight: str


CRITERIA = {
    "aic": Names("AIC", "Akaike's information criterion", "Akaike weight"),
    "aicc": Names(
        "AICc", "Akaike's information criterion corrected for small samples", "Akaike weight"
    ),
    "bic": Names("BIC", "the Bayesian information criterion", "Schwarz weight"),
}
