"""The real tables, and scikit-learn's usual preparation for them."""

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

# File name: whether it is a regression. The target is the last column.
TABLES = {
    "boston_housing.csv": True,
    "breast_cancer_wisconsin.csv": False,
    "concrete.csv": True,
    "abalone.csv": True,
    "letter_recognition.csv": False,
    "california_housing.csv.gz": True,
    "adult.csv.gz": False,
}


def read(folder, name):
    frame = pd.read_csv(folder / "tabular" / name)
    return frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy()


def preparation(X):
    numbers = list(X.select_dtypes(["number", "bool"]))
    scale = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    texts = [name for name in X if name not in numbers]
    return ColumnTransformer([("numbers", scale, numbers), ("texts", one_hot, texts)])


def scaled_mlp(X, regression, seed):
    """scikit-learn's default MLP with scaled inputs and target."""
    model = MLPClassifier(random_state=seed)
    if regression:
        model = TransformedTargetRegressor(
            MLPRegressor(random_state=seed), transformer=StandardScaler()
        )
    return make_pipeline(preparation(X), model)


def error(predicted, truth, regression):
    return np.sqrt(np.mean((predicted - truth) ** 2)) if regression else np.mean(predicted != truth)
