"""Recognises numbers and dates that were read as text, and says how to convert them."""

import re

import pandas as pd

FEW_LEVELS = 12  # this many whole numbers held as text are taken for labels
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}(?![\d.,])")
_SYMBOLS = r"[\s'’%‰$€£¥₹]"  # that may be dropped from a number; \s takes in the narrow spaces
_DRESSED = re.compile(rf"([-+−(<>]|{_SYMBOLS})*\d([\d,.]|{_SYMBOLS})*[-)]?")


def diagnose(name: str, words: list[str]) -> str | None:
    """Say what is wrong with a column that has these distinct values, if it looks misread."""
    if 2 * sum(any(map(str.isdigit, word)) for word in words[:200]) <= len(words[:200]):
        return None
    text = pd.Series(words, dtype=object)
    otherwise = f"If they are categories, write factor({name})."
    if len(words) > FEW_LEVELS and text.str.strip().str.match(_DATE).mean() > 0.5:
        return (
            f"Column {name!r} holds dates as text, such as {words[0]!r}. "
            f"Convert it with pandas.to_datetime, giving its format. {otherwise}"
        )
    numeric = _are_numbers(text)
    dressed = numeric | text.str.fullmatch(_DRESSED)
    labels = len(words) <= FEW_LEVELS and text[dressed].str.strip().str.isdigit().all()
    if dressed.mean() <= 0.5 or labels:
        return None
    if numeric.all():
        return (
            f"Column {name!r} holds numbers as text, such as {words[0]!r}. "
            f"Convert it with pandas.to_numeric. {otherwise}"
        )
    if marks := [word for word in text[~dressed] if not re.search(r"\d", word)]:
        stray = marks[0]
        remedy = f"If it means missing, read the file with na_strings={['NA', *marks[:8]]}."
    else:
        stray, remedy = _conversion(name, text, text[~numeric].iloc[0])
    cause = f"Column {name!r} looks numeric but was read as text, because of {stray!r}."
    return f"{cause} {remedy} {otherwise}"


def _conversion(name: str, text: pd.Series, stray: str) -> tuple[str, str]:
    """Give a value at fault, and the replacements that make numbers of the column, if any do."""
    joined = "".join(text)
    steps = dict.fromkeys(re.findall(_SYMBOLS, joined), "") | ({"−": "-"} if "−" in joined else {})
    bare, doubt = text.str.translate(str.maketrans(steps)), ""
    if _groups_thousands(bare, ",", "."):
        steps[","] = ""
        doubt = " That takes commas for thousands; if they are decimal, put '.' for them."
    elif _groups_thousands(bare, ".", ",") and not _are_numbers(bare).all():
        steps["."], doubt = "", " That takes points for thousands."
    if "," in joined:
        steps.setdefault(",", ".")
    converted = _are_numbers(text.str.translate(str.maketrans(steps)))
    if not converted.all():
        return text[~converted].iloc[0], "Correct that value."
    calls = "".join(f".str.replace({old!r}, {new!r})" for old, new in steps.items())
    return stray, f"Convert it with pandas.to_numeric(data[{name!r}]{calls}).{doubt}"


def _groups_thousands(text: pd.Series, mark: str, decimal: str) -> bool:
    """Whether the mark is there, and could set off thousands wherever it is."""
    grouped = rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{2,3}})*[{mark}]\d{{3}}([{decimal}]\d+)?"
    marked = text[text.str.contains(mark, regex=False)]
    return len(marked) > 0 and bool(marked.str.fullmatch(grouped).all())


def _are_numbers(text: pd.Series) -> pd.Series:
    return pd.to_numeric(text, errors="coerce").notna()
