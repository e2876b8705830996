"""The time to transform one row of 768 values, as a service does for each request."""

import timeit
import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn import decomposition
from timing import print_header, print_row

import dimred_cli as dimred
from dimred_cli.estimators import LDA, PCA, DimredWarning

K = 64


def milliseconds(call, repeats):
    return f"{1000 * np.median(timeit.repeat(call, number=1, repeat=repeats)):.2f} ms"


def applied(model, row):
    return model.apply(row).tables["scores"]


if __name__ == "__main__":
    warnings.simplefilter("ignore", DimredWarning)
    random = np.random.default_rng(1)
    array = random.normal(size=(3000, 768))
    classes = random.integers(10, size=len(array))
    frame = pd.DataFrame(array).add_prefix("x")
    calls = {
        "PCA.transform": (lambda data: PCA(K).fit(data).transform, 500),
        "PCA.transform, after l2": (lambda data: PCA(K, transforms="l2").fit(data).transform, 500),
        "LDA.predict_proba": (lambda data: LDA().fit(data, classes).predict_proba, 500),
        "scikit-learn's PCA": (lambda data: decomposition.PCA(K).fit(data).transform, 100),
        "Model.apply": (lambda data: partial(applied, dimred.pca(data, k=K).model), 10),
    }
    print_header("One row", "Array", "DataFrame")
    for title, (fitted, repeats) in calls.items():
        print_row(title, *(milliseconds(partial(fitted(data), data[:1]), repeats) for data in (array, frame)))
