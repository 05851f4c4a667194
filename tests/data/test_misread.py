import re

import pandas as pd
import pytest

from nonparam import NonparamError, r
from nonparam.formula.frame import model_frame


def advice(data):
    with pytest.raises(NonparamError, match="read as text") as caught:
        model_frame("~ x", data)
    return str(caught.value)


@pytest.mark.parametrize(
    ("words", "numbers"),
    [
        (["950", "1,137", "2,400,000.5"], [950, 1137, 2400000.5]),
        (["11.37%", "9%", "0.5 %"], [11.37, 9, 0.5]),
        (["950", "1\u202f137", "12\u00a0000,5"], [950, 1137, 12000.5]),
        (["$1,137.50", "−$3", "$12"], [1137.5, -3, 12]),
        (["1.137,5 €", "2,25 €", "7 €"], [1137.5, 2.25, 7]),
        (["950", "1.250", "2.400.000"], [950, 1250, 2400000]),
        (["1’137.5", "12’000", "3"], [1137.5, 12000, 3]),
    ],
)
def test_the_advice_gives_the_numbers(words, numbers):
    data = pd.DataFrame({"x": words})
    code = re.search(r"pandas\.to_numeric\(.*?\)\)", advice(data))[0]
    assert eval(code, {"pandas": pd, "data": data}).tolist() == numbers


@pytest.mark.parametrize("stray", ["<0.5", "(3.5)", "3.5.1", "4.5 cm"])
def test_a_value_that_no_rule_converts_is_named(stray):
    assert f"{stray!r}. Correct that" in advice({"x": ["1.5", "2.5%", stray, "7"]})


def test_the_advice_on_missing_values_keeps_the_usual_mark():
    text = "x\n1.5\nn/a\n2.5\nNA\n?\n3.5\n4\n"
    marks = eval(re.search(r"na_strings=(\[.*?\])", advice(r.read_csv(text=text)))[1])
    assert r.read_csv(text=text, na_strings=marks).x.sum() == 11.5
