"""The library's advice names Python arguments. A shell user needs the options instead.

Messages quote users' text, so only these exact phrases of the library's own are changed.
"""

import re

PHRASES = {
    "Choose some with `at`.": "Choose some with --at.",
    "other values with `at`.": "other values with --at.",
    " (in a summary, as `test_method`).": " as --test-method.",
    "levels with `at`.": "levels with --at.",
    "and the others as `by`.": "and the others after '|'.",
    "any column, with kind='residuals'.": "any column, with --picture residuals.",
    "each, use kind='residuals' against": "each, use --picture residuals against",
    ". Use kind='residuals'.": ". Use --picture residuals.",
    ". Use kind='qq'.": ". Use --picture qq.",
    "or derive it in a table of intervals for them all.": "or give it to --derive for them all.",
    ". Use method='bootstrap'.": ". Use --method bootstrap.",
    "To correct that, use method='rstar'.": "To correct that, use --method rstar.",
    "To correct that, use method='bootstrap',": "To correct that, use --method bootstrap,",
    "To correct that, use method='bootstrap'.": "To correct that, use --method bootstrap.",
    "The model comes first, then the data.": "The data come first, then the model.",
    "For several, use method='bootstrap'.": "For several, use --method bootstrap.",
    "hold here. Use method='simulation'.": "hold here. Use --method simulation.",
    "To check it, use method='simulation'.": "To check it, use --method simulation.",
    "does not say. Give `follow_up`:": "does not say. Give --follow-up:",
    "`follow_up` is for a censored response.": "--follow-up is for a censored response.",
    "Give fewer rows, or use method='wald'.": "Give fewer rows, or use --method wald.",
    "such as p, name it with `what`.": "such as p, name it with --what.",
    "give the side with `alternative`": "give the side with --alternative",
    "has a value in every `by` column.": "has a value in every --by column.",
    "two quantities. Choose them with `of`.": "two quantities. Choose them with --of.",
    "to draw. Choose some with `of`.": "to draw. Choose some with --of.",
    "For a new level, use effects='average' or effects='typical'.": (
        "For a new level, use --predict-effects average or typical."
    ),
    "effects='average' or effects='typical', or the default method.": (
        "--predict-effects average or typical, or the default method."
    ),
    "Give fewer rows, or use effects='typical'.": (
        "Give fewer rows, or use --predict-effects typical."
    ),
    "effects is for a model with latent": "--predict-effects is for a model with latent",
    "For the exact one, leave out `integration`.": "For the exact one, leave out --integration.",
    ". Use integration='laplace'.": ". Use --integration laplace.",
    "fit each model with integration='laplace'.": "use --integration laplace.",
    "differ. Fit both without reml.": "differ. Fit both without --reml.",
    "Leave out reml to fit this model": "Leave out --reml to fit this model",
    "units. Fit without reml for this.": "units. Fit without --reml for this.",
}
# These hold users' names, so each must match a whole message.
_FORMS = {
    r"(The model has several responses\. Choose .* with) `response`\.": r"\1 --response.",
    r"truth (needs a value for .*)": r"--truth \1",
}
_REFIT = r"(Profiling found a higher peak than this fit's\. Fit again with) start=\{(.*)\}\."
_START = r"""(['"])(.+?)\1: ([^,]+)"""


def for_shell(message: str) -> str:
    if found := re.fullmatch(_REFIT, message):
        pairs = re.findall(_START, found[2])
        starts = (f"--start {quote}{name}={value}{quote}" for quote, name, value in pairs)
        return f"{found[1]} {' '.join(starts)}."
    for form, shell in _FORMS.items():
        if found := re.fullmatch(form, message):
            return found.expand(shell)
    for python, shell in PHRASES.items():
        message = message.replace(python, shell)
    return message
