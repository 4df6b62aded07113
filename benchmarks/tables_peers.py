"""Boosted trees as their users would set them up, each stopped early on a tenth of its rows.

A function fits one, and returns what predicts: a normal's mean and standard deviation for a number,
or the probabilities of the sorted classes for a label.
"""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

PATIENCE, NGBOOST_BATCH = 50, 10_000


def with_dates_as_numbers(x):
    for name in x.select_dtypes("datetime"):
        dates = x[name].dt
        parts = {
            name: (x[name] - pd.Timestamp(0)).dt.total_seconds(),
            f"{name} hour": dates.hour + dates.minute / 60,
            f"{name} weekday": dates.weekday,
        }
        x = x.assign(**parts)
    return x


def text_columns(x):
    return list(x.select_dtypes(exclude=["number", "bool", "datetime"]))


def parted(x, y, has_labels, seed):
    y = np.unique(y, return_inverse=True)[1] if has_labels else y
    return train_test_split(x, y, test_size=0.1, random_state=seed)


def catboost(x, y, has_labels, seed):
    from catboost import CatBoostClassifier, CatBoostRegressor

    text = text_columns(x)

    def prepared(table):
        return with_dates_as_numbers(table).fillna(dict.fromkeys(text, "missing"))

    x, x_held, y, y_held = parted(prepared(x), y, has_labels, seed)
    options = {"random_seed": seed, "verbose": False, "allow_writing_files": False}
    if has_labels:
        model = CatBoostClassifier(**options)
    else:
        model = CatBoostRegressor(loss_function="RMSEWithUncertainty", **options)
    model.fit(x, y, cat_features=text, eval_set=(x_held, y_held), early_stopping_rounds=PATIENCE)

    def predict(table):
        if has_labels:
            return model.predict_proba(prepared(table))
        mean, variance = model.predict(prepared(table)).T
        return mean, np.sqrt(variance)

    return predict


def ngboost(x, y, has_labels, seed):
    """It takes neither text nor missing values."""
    from ngboost import NGBClassifier, NGBRegressor
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.preprocessing import OneHotEncoder

    one_hot = OneHotEncoder(handle_unknown="ignore", min_frequency=5, sparse_output=False)
    imputer = SimpleImputer(strategy="median", add_indicator=True)
    encoder = make_column_transformer((one_hot, text_columns(x)), remainder=imputer)
    x = encoder.fit_transform(with_dates_as_numbers(x))
    x, x_held, y, y_held = parted(x, y, has_labels, seed)
    model = (NGBClassifier if has_labels else NGBRegressor)(
        n_estimators=1000,
        learning_rate=0.03,
        minibatch_frac=min(1, NGBOOST_BATCH / len(x)),
        random_state=seed,
        verbose=False,
    )
    model.fit(x, y, X_val=x_held, Y_val=y_held, early_stopping_rounds=PATIENCE)

    def predict(table):
        rows, best = encoder.transform(with_dates_as_numbers(table)), model.best_val_loss_itr + 1
        if has_labels:
            return model.predict_proba(rows, max_iter=best)
        normal = model.pred_dist(rows, max_iter=best).params
        return normal["loc"], normal["scale"]

    return predict


def lightgbm(x, y, has_labels, seed):
    """It predicts a mean alone, so every row gets the spread of the held-out errors."""
    from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping

    levels = {name: sorted(x[name].dropna().unique()) for name in text_columns(x)}

    def prepared(table):
        coded = {
            name: pd.Categorical(table[name].where(table[name].isin(own)), own)
            for name, own in levels.items()
        }
        return with_dates_as_numbers(table).assign(**coded)

    x, x_held, y, y_held = parted(prepared(x), y, has_labels, seed)
    model = (LGBMClassifier if has_labels else LGBMRegressor)(
        n_estimators=2000, learning_rate=0.05, random_state=seed, verbose=-1
    )
    model.fit(
        x, y, eval_X=x_held, eval_y=y_held, callbacks=[early_stopping(PATIENCE, verbose=False)]
    )
    if has_labels:
        return lambda table: model.predict_proba(prepared(table))
    spread = np.sqrt(np.mean((model.predict(x_held) - y_held) ** 2))
    return lambda table: (model.predict(prepared(table)), spread)


PEERS = {"CatBoost": catboost, "NGBoost": ngboost, "LightGBM": lightgbm}
