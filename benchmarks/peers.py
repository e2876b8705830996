"""What a capable Python user would write. Usage: peers.py TASK FILE [OUTPUT]. Prints the leading results."""

import os
import sys


def frame(path):
    import pandas as pd

    if path.endswith(".parquet"):
        return pd.read_parquet(path)
    return pd.read_csv(path, engine=os.environ.get("PANDAS_ENGINE"))


def fitted_pca(data, k):
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import StandardScaler

    values = StandardScaler(copy=False).fit_transform(data.select_dtypes("number"))
    return PCA(min(k, values.shape[1]), svd_solver="covariance_eigh").fit(values), values


def sklearn_pca(path):
    return fitted_pca(frame(path), 10)[0].explained_variance_ratio_


def sklearn_scores(path, output):
    import pandas as pd

    data = frame(path)
    pca, values = fitted_pca(data, 10)
    scores = pd.DataFrame(pca.transform(values))
    scores.insert(0, "label", data["label"])
    scores.to_csv(output, index=False)
    return pca.explained_variance_ratio_


def sklearn_embeddings(path, output):
    import pyarrow as pa
    import pyarrow.parquet as pq
    from sklearn.decomposition import PCA

    table = pq.read_table(path)
    values = table["emb"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
    pca = PCA(64, svd_solver="covariance_eigh", copy=False)
    scores = pa.FixedSizeListArray.from_arrays(pca.fit_transform(values).ravel(), 64)
    pq.write_table(pa.table({"id": table["id"], "emb": scores}), output)
    return pca.explained_variance_ratio_


def sklearn_lda(path):
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    data = frame(path)
    labels = data.pop("label")
    return LinearDiscriminantAnalysis(solver="eigen").fit(data, labels).explained_variance_ratio_


def sklearn_randomised(path):
    import numpy as np
    from sklearn.decomposition import PCA

    return PCA(10, svd_solver="randomized", copy=False, random_state=0).fit(np.load(path)).explained_variance_ratio_


def polars_read(path):
    import polars as pl

    pl.read_csv(path)
    return []


def polars_pca(path):
    import numpy as np
    import polars as pl

    read = pl.read_parquet if path.endswith(".parquet") else pl.read_csv
    values = read(path).drop("label").to_numpy(writable=True)
    values -= values.mean(axis=0)
    scatter = values.T @ values
    scale = np.sqrt(np.diag(scatter))
    return np.linalg.eigh(scatter / np.outer(scale, scale))[0][::-1] / len(scale)


if __name__ == "__main__":
    print(*globals()[sys.argv[1]](*sys.argv[2:])[:3])
