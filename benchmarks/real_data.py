"""Score default fits on public data sets, beside mgcv's gam(method = "REML") at its defaults.

Five-fold cross-validation leaves out rows or, where `hold_out` names a column, whole subjects, of
which neither fit is told. A score is our loss over mgcv's: squared error, or the deviance. The
default was designed on the "development" cases of real_data.tsv, and not on the "held out" ones.
The data come from R's packages, and are kept in a folder that git ignores.

    python benchmarks/real_data.py [--match TEXT] [--sheets]
"""

import argparse
import hashlib
import io
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from harness import run_r
from scipy.special import xlogy

import nonparam

CASES = pd.read_csv(Path(__file__).with_suffix(".tsv"), sep="\t")
FOLDER = Path(__file__).resolve().parents[1] / "build" / "real-data"
EXPORT = """
suppressMessages(library(mgcv))
rows <- tryCatch(getExportedValue(package, name), error = function(e) {
  data(list = name, package = package)
  get(name)
})
group <- setdiff(hold_out, "rows")
rows <- na.omit(as.data.frame(rows)[unique(c(all.vars(as.formula(text)), group))])
rows[] <- lapply(rows, function(v) if (is.factor(v)) factor(as.character(v)) else v)
set.seed(1)
unit <- factor(if (length(group)) rows[[group]] else seq_len(nrow(rows)))
fold <- sample(nlevels(unit))[unit] %% 5
y <- eval(as.formula(text)[[2]], rows)
mgcv <- numeric(nrow(rows))
for (k in 0:4) {
  train <- rows[fold != k, ]
  capped <- text  # mgcv refuses more knots than there are values
  for (x in names(train)) if ((count <- length(unique(train[[x]]))) < 10)
    capped <- sub(sprintf("s(%s)", x), sprintf("s(%s, k = %d)", x, count), capped, fixed = TRUE)
  fit <- gam(as.formula(capped), family, train, method = "REML")
  mgcv[fold == k] <- predict(fit, rows[fold == k, ], type = "response")
}
write.csv(cbind(rows, fold, truth = as.numeric(y) - is.factor(y), mgcv), row.names = FALSE)
"""


def rows_of(case):
    """Give a case's rows with their fold, the response, and mgcv's held-out prediction."""
    given = {"package": case.package, "name": case.data, "text": case.formula}
    given |= {"family": case.family, "hold_out": case.hold_out}
    code = "".join(f'{name} <- "{value}"\n' for name, value in given.items()) + EXPORT
    path = FOLDER / f"{case.data}-{hashlib.sha1(code.encode()).hexdigest()[:8]}.csv"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        path.write_text(run_r(code), "utf-8")
    return pd.read_csv(path)


def loss(family, y, mean):
    if family == "gaussian":
        return np.mean((y - mean) ** 2)
    if family == "poisson":
        return np.mean(xlogy(y, y / mean) - (y - mean))
    mean = mean.clip(1e-9, 1 - 1e-9)
    return -np.mean(xlogy(y, mean) + xlogy(1 - y, 1 - mean))


def score(case):
    rows = rows_of(case)
    ours = np.empty(len(rows))
    for _, left_out in rows.groupby("fold"):
        fit = nonparam.fit(case.formula, rows.drop(left_out.index), family=case.family)
        ours[left_out.index] = fit.predict(left_out)
    ratio = loss(case.family, rows.truth, ours) / loss(case.family, rows.truth, rows.mgcv)
    print(f"{ratio:7.3f}  {case.data:14}{case.formula}", flush=True)
    return ratio


def draw_sheets(cases, across=3, down=5):
    """Put each case's default plot on contact sheets."""
    import matplotlib.pyplot as plt

    for start in range(0, len(cases), across * down):
        sheet, cells = plt.subplots(down, across, figsize=(20, 20), layout="constrained")
        for cell in cells.flat:
            cell.set_axis_off()
        for case, cell in zip(cases[start:].itertuples(), cells.flat, strict=False):
            axes = nonparam.fit(case.formula, rows_of(case), family=case.family).plot()
            figure, picture = np.ravel(axes)[0].figure, io.BytesIO()
            figure.savefig(picture, dpi=80)
            plt.close(figure)
            picture.seek(0)
            cell.imshow(plt.imread(picture))
            cell.set_title(f"{case.data}: {case.formula}"[:70])
        sheet.savefig(FOLDER / f"sheet-{start:02}.png")
        plt.close(sheet)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--match", default="", help="only cases whose set or data holds this text")
    parser.add_argument("--sheets", action="store_true", help=f"draw the fits, in {FOLDER}")
    options = parser.parse_args()
    warnings.simplefilter("ignore", nonparam.NonparamWarning)
    cases = CASES[(CASES.set + " " + CASES.data).str.contains(options.match)]
    if options.sheets:
        return draw_sheets(cases)
    for name, chosen in cases.groupby("set"):
        ratios = np.array([score(case) for case in chosen.itertuples()])
        print(
            f"{name}: {len(ratios)} cases, geometric mean {np.exp(np.log(ratios).mean()):.3f}, "
            f"worst {ratios.max():.2f}, {np.sum(ratios > 1.1)} over 1.1\n"
        )
    return None


if __name__ == "__main__":
    main()
