"""The scales of a likelihood curve, with the label of each. `--help` reads it without NumPy."""

from typing import Literal

Scale = Literal["loglik", "likelihood", "deviance", "signed_root"]
SCALES = {
    "loglik": "Log-likelihood",
    "likelihood": "Likelihood, relative to its maximum",
    "deviance": "Deviance (-2 log-likelihood)",
    "signed_root": "Signed root of the rise in deviance",
}
