"""Write scikit-learn's copy of Fisher's iris data to the CSV file named on the command line."""

import sys
from pathlib import Path

import polars as pl
from sklearn.datasets import load_iris

iris = load_iris()
names = ["sepal_length", "sepal_width", "petal_length", "petal_width"]
frame = pl.DataFrame(iris.data, schema=names).with_columns(species=iris.target_names[iris.target])
path = Path(sys.argv[1])
path.parent.mkdir(parents=True, exist_ok=True)
frame.write_csv(path)
