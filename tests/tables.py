"""A small table with every kind of column, and a target that depends on each."""

import numpy as np
import pandas as pd

CITIES = ["Oslo", "Tromsø", "東京"]
SIZES = pd.CategoricalDtype(["small", "medium", "large"], ordered=True)


def mixed_table(rows=200, seed=0, noise=0.1):
    rng = np.random.default_rng(seed)
    start = pd.Timestamp("2024-03-01", tz="Europe/Oslo")
    frame = pd.DataFrame(
        {
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.uniform(0, 2, rows)),
            "count": rng.integers(5, size=rows),
            "member": rng.random(rows) < 0.5,
            "city": pd.Series(rng.choice(np.array([*CITIES, None]), rows), dtype=object),
            "shop": [f"shop {number}" for number in rng.integers(20, size=rows)],
            "size": pd.Categorical.from_codes(rng.integers(3, size=rows), dtype=SIZES),
            "wait": pd.to_timedelta(rng.integers(3600, size=rows), unit="s"),
            "when": start + pd.to_timedelta(rng.integers(60 * 86400, size=rows), unit="s"),
        }
    )
    return frame, mean_of(frame) + noise * rng.normal(size=rows)


def mean_of(frame):
    hour = frame["when"].dt.hour + frame["when"].dt.minute / 60
    effects = [
        frame["age"].fillna(-1),
        frame["count"] / 4,
        frame["member"],
        2 * (frame["city"] == "東京") - frame["city"].isna(),
        frame["shop"].str[5:].astype(int) % 2,
        frame["size"].cat.codes / 2,
        frame["wait"].dt.total_seconds() / 3600,
        np.sin(2 * np.pi * hour / 24),
    ]
    return np.sum([effect.to_numpy(float) for effect in effects], axis=0)
