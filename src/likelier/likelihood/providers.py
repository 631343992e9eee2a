"""The one place that chooses a kind of likelihood."""

from likelier.likelihood.of_function import FunctionLikelihood, UserFunction
from likelier.likelihood.of_model import ModelLikelihood
from likelier.likelihood.protocol import Likelihood
from likelier.model.bound import Model

__all__ = ["UserFunction", "likelihood_of"]


def likelihood_of(source: Model | UserFunction) -> Likelihood:
    if isinstance(source, UserFunction):
        return FunctionLikelihood(source)
    if not source.is_integrated:
        return ModelLikelihood(source)
    # Importing the integrators would slow the start of every other fit.
    from likelier.likelihood.of_latent import LatentLikelihood

    return LatentLikelihood(source)
