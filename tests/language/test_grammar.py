"""What well-formed text means."""

import pytest

from likelier.language import (
    Binary,
    Call,
    Definition,
    Indexed,
    Items,
    Name,
    Number,
    Relation,
    Text,
    Unary,
    children,
    parse_equations,
    parse_expression,
    parse_model,
)


def show(node):
    """The tree with every grouping made explicit."""
    match node:
        case Number(value):
            return f"{value:g}"
        case Text(value):
            return repr(value)
        case Name(name):
            return name
        case Indexed(name, index, rest):
            return f"<{name}|{index}|{rest}>"
        case Call(name, args, keywords):
            parts = [*map(show, args), *(f"{key.name}={show(value)}" for key, value in keywords)]
            return f"{name}({', '.join(parts)})"
        case Items(items):
            return f"[{', '.join(map(show, items))}]"
        case Unary(op, operand):
            return f"({op}{show(operand)})"
        case Binary(op, left, right):
            return f"({show(left)} {op} {show(right)})"
        case Relation(left, right):
            return f"{show(left)} ~ {show(right)}"
        case Definition(name, value):
            return f"{name.name} = {show(value)}"


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("a - b - c*d/e", "((a - b) - ((c * d) / e))"),
        ("-a^2", "(-(a ^ 2))"),
        ("a**b^-c*d", "((a ^ (b ^ (-c))) * d)"),
        ("((a + b))*+c", "((a + b) * (+c))"),
        ("a + 1 >= 2*b", "((a + 1) >= (2 * b))"),
        ("a < 1 | b < 2 && c < 3", "((a < 1) or ((b < 2) and (c < 3)))"),
        ("!a + 1 > b & c", "((((a + 1) > b) == 0) and c)"),
        ("2*g %in% c(1)", "(2 * (g %in% c(1)))"),
        ("sn::dsn(a)", "sn::dsn(a)"),
        ("(a < b) == c", "((a < b) == c)"),
        ("where(x<-1, .5, 1e-3,)", "where((x < (-1)), 0.5, 0.001)"),
        ("f(a, k=[w1, 2.])", "f(a, k=[w1, 2])"),
        ("age.days + yield + lambda", "((age.days + yield) + lambda)"),
        ("größe*μ/वज़न", "((größe * μ) / वज़न)"),
        ("`body mass; #1 (kg)`", "body mass; #1 (kg)"),
        ("sex == \u201cF\u201d", "(sex == 'F')"),
        ("site != 'a\u2013b #1'", "(site != 'a\u2013b #1')"),
        ("a\u00a0\u2212\u00a01e\u22122\u00d7b \u2264 c", "((a - (0.01 * b)) <= c)"),
        ("K[ New York ]", "<K|New York|>"),
        ("mu.dose[T.0.5]", "<mu.dose|T.0.5|>"),
        ("a[site, year]", "<a|site, year|>"),
        ("a[`(0, 5]`]", "<a|(0, 5]|>"),
        ("a[`x y`, `z`]", "<a|`x y`, `z`|>"),
        ("mu.a[T.B]:b[T.C] - mu.x:z", "(<mu.a|T.B|:b[T.C]> - mu.x:z)"),
        ("mu.x:b[T.C]", "<mu.x:b|T.C|>"),
    ],
)
def test_expression(text, tree):
    assert show(parse_expression(text)) == tree


@pytest.mark.parametrize(
    ("text", "statements"),
    [
        ("y ~ Gamma;; q = a/b;", ["y ~ Gamma", "q = (a / b)"]),
        ("# note\r\ny \u223c Gamma # why\r\n\r\nq = 1", ["y ~ Gamma", "q = 1"]),
        ("y ~ N(\n  a, # first\n  b\n)\nq =\n a +\n b", ["y ~ N(a, b)", "q = (a + b)"]),
        ("log(mu) ~ a*b:c - 1", ["log(mu) ~ ((a * (b : c)) - 1)"]),
        ("mu ~ (a:b + c):d", ["mu ~ (((a : b) + c) : d)"]),
        ("mu ~ I(a:b):c", ["mu ~ (I(a:b) : c)"]),
        ("Surv(t, s == 2) ~ Weibull", ["Surv(t, (s == 2)) ~ Weibull"]),
        ("a = b\n(c) ~ d", ["a = b", "c ~ d"]),
    ],
)
def test_model(text, statements):
    assert [show(statement) for statement in parse_model(text)] == statements


@pytest.mark.parametrize(
    ("text", "equations"),
    [
        ("p == 0.2", [("p", "0.2")]),
        ("a = 0, b = max(1, c); d = 2", [("a", "0"), ("b", "max(1, c)"), ("d", "2")]),
        ("a = b = -c", [("a", "b"), ("b", "(-c)")]),
    ],
)
def test_equations(text, equations):
    assert [(show(left), show(right)) for left, right in parse_equations(text)] == equations


def test_places_cover_the_text_of_each_node():
    [statement] = parse_model("  q = (a + b)*f(x, k=mu.a[T.B]:x)  # note")
    total, call = children(statement.value)
    assert statement.at.source == "q = (a + b)*f(x, k=mu.a[T.B]:x)"
    assert statement.value.at.source == "(a + b)*f(x, k=mu.a[T.B]:x)"
    assert total.at.source == "a + b"
    assert [child.at.source for child in children(call)] == ["x", "mu.a[T.B]:x"]
    assert children(call)[1].full == "mu.a[T.B]:x"


def test_nodes_are_equal_wherever_they_were_written():
    assert {parse_expression("a+b")} == {parse_expression(" (`a`) + b")}
