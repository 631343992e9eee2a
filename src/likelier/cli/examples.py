"""The examples at the foot of each help page."""

OVERVIEW = r"""example:
  likelier fit examples/beetles.csv \
      "killed ~ Binomial(n=exposed, p=q); logit(q) ~ dose"

'likelier COMMAND --help' gives a command's options, with more examples.
Exit status: 0 with an answer, 2 for bad input, 3 if there is no maximum."""

BY_COMMAND = {
    "fit": r"""In MODEL, a name that is a column is data, and any other is a parameter.
Options that take COL, COLS, NAME=..., EXPR or HYPOTHESIS may be repeated.

examples:
  # One proportion, and a test of it
  likelier fit examples/beetles.csv "killed ~ Binomial(n=exposed, p=p)" \
      --test "p = 0.5"
  # A dose-response curve, the dose that kills half, a picture and a report
  likelier fit examples/beetles.csv \
      "killed ~ Binomial(n=exposed, p=expit(a + b*dose))" \
      --derive -a/b --plot curve.png --report beetles.html
  # A factorial experiment: its terms, the effect of spray, and whether it fits
  likelier fit examples/aphids.csv "aphids ~ Poisson; log(mean) ~ variety*spray" \
      --terms --contrasts "spray | variety" --goodness
  # One fit for each dose, for a spreadsheet
  likelier fit examples/beetles.csv "killed ~ Binomial(n=exposed, p=p)" \
      --by dose --format csv""",
    "compare": r"""--start, --fix and --bound apply to each model that has the parameter.

example:
  likelier compare examples/beetles.csv \
      "killed ~ Binomial(n=exposed); logit(p) ~ dose" \
      "killed ~ Binomial(n=exposed); logit(p) ~ dose + I(dose^2)" \
      "killed ~ Binomial(n=exposed); cloglog(p) ~ dose"
""",
    "grid": r"""--format csv lists every point of the grid.

example:
  likelier grid examples/beetles.csv "killed ~ Binomial(n=exposed, p=p)" \
      --axis p=0:1:0.001 --plot likelihood.png""",
    "power": r"""examples:
  # How many in each arm would tell 0.2 from 0.4?
  likelier power "y ~ Bernoulli(p=p[arm])" --column arm=a,b \
      --truth "p[a]=0.2" --truth "p[b]=0.4" --test "p[a] = p[b]"
  # The power of 30 counts, by simulation
  likelier power "y ~ Poisson" --truth mean=3 --test "mean = 2" \
      --n 30 --method simulation
  # A trial that ends after 12 weeks, and its power curve
  likelier power "Surv(weeks, ill) ~ Exponential(rate=r[arm])" --column arm=a,b \
      --truth "r[a]=0.1" --truth "r[b]=0.05" --test "r[a] = r[b]" \
      --follow-up 12 --plot power.png""",
    "families": """example:
  likelier families --format csv""",
}
