"""The steps of `clearfit fit DATA --C 1`, as a user of pandas and scikit-learn writes them."""

import json
import sys

import joblib
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def main(data: str, out: str) -> None:
    X = pd.read_csv(data)
    y = (X.pop("y") == "yes").to_numpy()
    numbers = list(X.select_dtypes("number"))
    categories = [name for name in X if name not in numbers]
    imputer = SimpleImputer(strategy="median", add_indicator=True)
    preparation = make_column_transformer(
        (make_pipeline(imputer, StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), categories),
    )
    model = make_pipeline(preparation, LogisticRegression(C=1))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    p = cross_val_predict(model, X, y, cv=folds, method="predict_proba")[:, 1]
    metrics = {
        "accuracy": accuracy_score(y, p > 0.5),
        "auc": roc_auc_score(y, p),
        "log_loss": log_loss(y, p),
    }
    joblib.dump(model.fit(X, y), out)
    print(json.dumps({"metrics": metrics}))


if __name__ == "__main__":
    main(*sys.argv[1:])
