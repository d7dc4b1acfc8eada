import inspect

import pytest
import simpleeval

from routing_client.colang import ColangError
from routing_client.colang.errors import Location
from routing_client.colang.syntax.expressions import Arguments, Expression
from routing_client.colang.syntax.utterances import Utterance

AT = Location("a.co", 3)
VARIABLES = {"name": "Ada", "n": 2, "order": {"items": ["tea", "jam"], "to": {"city": "Oslo"}}}


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ('$name + " owes $n"', "Ada owes $n"),
        ("$n * 3 - 1 >= 5 and not $missing", True),
        ("$n==2", True),
        ('"da" in $name.lower()', True),
        ("len($order.items)", 2),
        ('$order["to"].city', "Oslo"),
        ("$order.nothing is None", True),
        ('$order.get("nothing", 7)', 7),
        ('", ".join($order.items[::-1])', "jam, tea"),
        ('{"a": (1, $n)}', {"a": [1, 2]}),
        ("'one' if $n == 1 else str($n)", "2"),
        ("true", True),
    ],
)
def test_values(source, value):
    assert Expression.parse(source, AT).evaluate(VARIABLES) == value


@pytest.mark.parametrize(
    "source",
    [
        "name",
        "$n +",
        "open('x')",
        "$name.__class__",
        "lambda: 1",
        "[x for x in $order]",
        "f'{$n:99999999}'",
        "1 << 99",
        "-" * 100 + "1",
        "(" * 500 + "1" + ")" * 500,
    ],
)
def test_what_is_not_supported_is_refused_when_read(source):
    with pytest.raises(ColangError, match=r"^a\.co:3: "):
        Expression.parse(source, AT)


@pytest.mark.parametrize(
    "source",
    [
        "$missing > 1",
        "$missing.city",
        "1 / 0",
        "$name * 10 ** 9",
        "[$name * 1000] * 1000",
        "9 ** 9 ** 9",
        "'%999999999d' % 1",
        "$name.ljust(10 ** 9)",
        "('a' * 9999).replace('a', 'b' * 9999)",
        "('a' * 9999).join('b' * 9999)",
        "$order.items.append(1)",
        "$name.lower",
    ],
)
def test_a_bad_or_huge_value_is_an_error_with_its_line(source):
    expression = Expression.parse(source, AT)
    with pytest.raises(ColangError, match=r"^a\.co:3: .* could not be evaluated"):
        expression.evaluate(VARIABLES)


def test_arguments():
    arguments = Arguments.parse('(a=$name, $b=[1, "x, y"], c="$n", d="$5", from=$n + 1)', AT)
    assert arguments.evaluate(VARIABLES) == {
        "a": "Ada",
        "b": [1, "x, y"],
        "c": 2,
        "d": "$5",
        "from": 3,
    }


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("Hi $name, hi $name.", "Hi Ada, hi Ada."),
        ("$n of $name for $5 {#1}", "2 of Ada for $5 {#1}"),
        ("$order.items[0] to $order.to.city!", "tea to Oslo!"),
        ("[$missing][$missing.more]", "[][]"),
        ("{{ name | upper }}{% if n > 1 %} and $n more{% endif %}", "ADA and 2 more"),
        ("{$name}", "{Ada}"),
        (
            "{% for item in order.items %}{{ loop.index }}/{{ loop.length }} $item {% endfor %}",
            "1/2 tea 2/2 jam ",
        ),
        (r"a \"b\"\nc", 'a "b"\nc'),
    ],
)
def test_utterances(source, text):
    assert Utterance.parse(source, AT).render(VARIABLES) == text


def test_a_value_is_never_read_as_a_template():
    text = r"{{ 7 * 7 }} $n \n"
    assert Utterance.parse("$said", AT).render({"said": text, "n": 1}) == text


@pytest.mark.parametrize(
    "source",
    [
        "{{ name * 10 ** 9 }}",
        "{{ name.__class__.mro() }}",
        "$name.upper()",
        "{% for a in name %}" * 19 + "{% endfor %}" * 19,
        "{% for a in name recursive %}{{ loop(name) }}{% endfor %}",
        "{% macro again() %}{{ again() }}{% endmacro %}",
        "{% include 'other' %}",
    ],
)
def test_a_template_is_sandboxed_and_bounded(source):
    with pytest.raises(ColangError, match=r"^a\.co:3: .*(not be filled in|Only `if`)"):
        Utterance.parse(source, AT).render(VARIABLES)


@pytest.mark.parametrize("name", ["_eval", "_eval_call"])
def test_simpleeval_still_has_the_private_methods_that_the_evaluator_uses(name):
    method = getattr(simpleeval.EvalWithCompoundTypes, name, None)
    assert method, f"simpleeval has no {name} now. Update _Evaluator in syntax/expressions.py."
    assert list(inspect.signature(method).parameters) == ["self", "node"]
