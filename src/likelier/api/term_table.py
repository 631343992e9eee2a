"""The table of tests of a model's terms."""

from likelier.api import wording
from likelier.api.naming import NamedLikelihood
from likelier.api.tables import described_table
from likelier.errors import ModelError
from likelier.frames import pd
from likelier.inference.bootstrap import Simulation
from likelier.inference.solution import Solution
from likelier.inference.term_tests import decide_terms
from likelier.model.term_hypotheses import TermHypothesis, term_hypotheses


def terms_of(named: NamedLikelihood) -> list[TermHypothesis]:
    if not (found := term_hypotheses(named.require_model("A table of terms").layout)):
        raise ModelError(
            "The model has no terms to test: no sub-model with a predictor, as in mean ~ a*b, and "
            "no indexed parameter. Its parameters can still be given p-values, one by one."
        )
    return found


def terms_table(
    named: NamedLikelihood, solution: Solution, method: str, simulation: Simulation, caution: str
) -> "pd.DataFrame":
    hypotheses = terms_of(named)
    found = decide_terms(solution, hypotheses, method, simulation)
    frame = pd.DataFrame(
        [(each.statistic, each.df, each.pvalue) for each in found],
        pd.Index([term.name for term in hypotheses], name="term"),
        ["statistic", "df", "pvalue"],
    )
    notes = [wording.sentences(each.note, caution * (each.df > 0)) for each in found]
    called = wording.test_named(method, solution.sandwich is not None)
    description = wording.sentences(
        f"{wording.sentence_case(called)} tests of each term, after all the others that do not "
        "contain it (type II).",
        "An indexed parameter is tested for being the same in every level."
        * (not all(term.linear for term in hypotheses)),
    )
    options = {"method": method, "simulations": simulation.count, "seed": simulation.seed}
    return described_table(frame, "terms", description, notes, options)
