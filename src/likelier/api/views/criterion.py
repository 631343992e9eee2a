"""What a result calls the likelihood that was maximised."""


def criterion_named(reml: bool) -> str:
    return "restricted maximum likelihood (REML)" if reml else "maximum likelihood"


def title_of(what: str, reml: bool) -> str:
    return f"{'REML' if reml else 'Maximum-likelihood'} {what}"


def reml_fact(reml: bool) -> tuple[str, str]:
    """Empty for the usual case, which needs no line."""
    return "Fitted by", criterion_named(reml) if reml else ""
