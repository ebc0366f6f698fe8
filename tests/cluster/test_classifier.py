import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from reference import class_means, memberships_by_definition
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from sfumato import FuzzyPrototypeClassifier, load, save
from sfumato._kernels import choice

X, Y = load_iris(return_X_y=True)
EXAMPLE = Path(__file__).parents[2] / "examples" / "faces.py"


@parametrize_with_checks([FuzzyPrototypeClassifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("small_job", [0, choice.SMALL_JOB])
@pytest.mark.parametrize("m", [1, 1.3, 2])
def test_memberships_come_from_each_classs_nearest_prototype(m, small_job, monkeypatch):
    model = FuzzyPrototypeClassifier(3, m=m, random_state=0).fit(X, Y)
    monkeypatch.setattr(choice, "SMALL_JOB", small_job)
    distances = cdist(X, model.prototypes_, "sqeuclidean").reshape(150, 3, 3).min(axis=2)
    np.testing.assert_allclose(model.transform(X), memberships_by_definition(distances, m))
    np.testing.assert_array_equal(model.predict(X), distances.argmin(axis=1))


def test_one_prototype_is_the_class_mean():
    np.testing.assert_allclose(FuzzyPrototypeClassifier(1).fit(X, Y).prototypes_, class_means(X, Y))


def test_two_prototypes_solve_exclusive_or():
    corners = np.array([[0, 0], [0, 9], [9, 0], [9, 9]])
    rows, corner = make_blobs(400, centers=corners, random_state=0)
    names = np.array(["same", "differs", "differs", "same"])
    model = FuzzyPrototypeClassifier(2, random_state=0).fit(rows, names[corner])
    assert cdist(corners, model.prototypes_).min(axis=1).max() < 0.3
    assert model.predict(corners).tolist() == names.tolist()


def test_classes_with_few_distinct_rows_keep_them():
    rows, labels = [[0.0], [-0.0], [0.0], [1], [5], [9], [9], [9]], list("aaaabccc")
    model = FuzzyPrototypeClassifier(3).fit(rows, labels)
    assert model.prototypes_.ravel().tolist() == [0, 1, 5, 9]
    assert model.prototype_classes_.tolist() == [0, 0, 1, 2]


@pytest.mark.parametrize("n_prototypes", [1, "auto"])
def test_automatic_m_gives_memberships_that_track_accuracy(n_prototypes):
    rows, labels = load_digits(return_X_y=True)
    model = FuzzyPrototypeClassifier(n_prototypes, random_state=0).fit(rows[::2], labels[::2])
    largest, accuracy = model.transform(rows[1::2]).max(1), model.score(rows[1::2], labels[1::2])
    assert accuracy > (0.88 if n_prototypes == 1 else 0.97)
    assert largest.mean() == pytest.approx(accuracy, abs=0.05)


def test_labels_that_mean_nothing_give_soft_memberships():
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(60, 50)), np.arange(60) % 3
    assert FuzzyPrototypeClassifier(8, random_state=0).fit(rows, labels).m_ >= 1.5


def test_memberships_are_named_features_in_a_pipeline():
    frame = pd.DataFrame(X, columns=list("abcd"))
    pipeline = make_pipeline(FuzzyPrototypeClassifier(2, random_state=0), LogisticRegression())
    pipeline.set_output(transform="pandas").fit(frame[::2], Y[::2])
    assert pipeline[-1].feature_names_in_.tolist() == [f"membership_{k}" for k in range(3)]
    assert pipeline.score(frame[1::2], Y[1::2]) > 0.9


def test_a_saved_classifier_gives_the_same_answers(tmp_path):
    model = FuzzyPrototypeClassifier(2, random_state=0).fit(X, np.array(["甲", "b", "c"])[Y])
    save(model, tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.transform(X), model.transform(X))
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_faces(shared):
    faces, train = np.load(shared / "data" / "orl_faces.npz"), np.arange(400) % 10 < 5
    rows, people = faces["images"].reshape(400, -1), faces["label"]

    def accuracy(model):
        return model.fit(rows[train], people[train]).score(rows[~train], people[~train])

    assert accuracy(FuzzyPrototypeClassifier()) >= accuracy(KNeighborsClassifier(1)) >= 0.86
    for seed in range(3):
        assert accuracy(FuzzyPrototypeClassifier(2, random_state=seed)) >= 0.8


def test_the_example_reads_a_folder_of_faces(tmp_path, monkeypatch, capsys):
    example = runpy.run_path(str(EXAMPLE))
    for n, (image, person) in enumerate(zip(*example["cartoons"](4), strict=True)):
        (tmp_path / f"p{person}").mkdir(exist_ok=True)
        picture = Image.fromarray(image.clip(0, 255).astype(np.uint8)).resize((40 + n, 50))
        picture.save(tmp_path / f"p{person}" / f"{n:02}.png")
    monkeypatch.setattr(sys, "argv", ["faces.py", str(tmp_path)])
    example["main"]()
    accuracies = [float(line.split()[0]) for line in capsys.readouterr().out.splitlines()]
    assert len(accuracies) == 5
    assert min(accuracies) > 0.6


def test_bad_input_is_named():
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = FuzzyPrototypeClassifier(1).fit(frame, Y)
    frame.loc[7, "c"] = np.nan
    for call in (lambda: model.predict(frame), lambda: model.fit(frame, Y)):
        with pytest.raises(ValueError, match="NaN at row 7, column 'c'"):
            call()
    for parameters in ({"n_prototypes": 0}, {"n_prototypes": "all"}, {"m": 0.5}, {"n_threads": 0}):
        with pytest.raises(ValueError, match=f"{next(iter(parameters))} must be"):
            FuzzyPrototypeClassifier(**parameters).fit(X, Y)
