"""Recognise faces by their largest membership, and use the memberships as features.

python examples/faces.py [FACES] [--picture FILE]

FACES is a folder with a folder of images for each person, or an .npz file with the arrays `images`
and `label`. Without it the faces are cartoons that this script draws. The first half of each
person's faces trains, and the second half tests.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from PIL import Image, ImageOps
from scipy.special import expit
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sfumato import FuzzyPrototypeClassifier

SIDE = 32


def cartoon(traits, turn, light):
    y, x = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]
    width, skin, hair, fringe, eye_gap, eye_height, mouth_width, mouth_height = traits

    def oval(across, down, half_width, half_height):
        return expit(8 * (1 - np.hypot((x - across) / half_width, (y - down) / half_height)))

    head = oval(0, 0, 0.6 + 0.2 * width, 0.9) ** 2
    face = 0.55 + 0.35 * skin
    face += (0.45 * hair - face) * expit(-20 * (y + 0.35 + 0.25 * fringe))
    for side in (-1, 1):
        face *= 1 - oval(turn + side * (0.2 + 0.12 * eye_gap), -0.2 * eye_height, 0.11, 0.08)
    face *= 1 - 0.7 * oval(turn, 0.35 + 0.2 * mouth_height, 0.14 + 0.16 * mouth_width, 0.06)
    return 255 * (0.95 + head * (face * (1 + light * x) - 0.95))


def cartoons(n_people=20, n_faces=10):
    """Each person looks left, then right, by turns, in changing light."""
    rng = np.random.default_rng(0)
    images = [
        cartoon(traits + rng.normal(0, 0.12, 8), 0.16 * (-1) ** n, rng.normal(0, 0.25))
        for traits in rng.random((n_people, 8))
        for n in range(n_faces)
    ]
    noise = rng.normal(0, 8, np.shape(images))
    return images + noise, np.repeat(np.arange(n_people), n_faces)


def load(path):
    if not path.is_dir():
        with np.load(path) as arrays:
            return arrays["images"], arrays["label"]
    suffixes = Image.registered_extensions()
    files = sorted(file for file in path.glob("[!.]*/[!.]*") if file.suffix.lower() in suffixes)
    if not files:
        raise SystemExit(f"{path} must hold a folder of images for each person")
    images = []
    for file in files:
        with Image.open(file) as image:
            images.append(ImageOps.exif_transpose(image).convert("F").resize((SIDE, SIDE)))
    return np.array(images), np.array([file.parent.name for file in files])


def first_halves(people):
    train = np.zeros(len(people), bool)
    for person in np.unique(people):
        faces = np.flatnonzero(people == person)
        train[faces[: (len(faces) + 1) // 2]] = True
    return train


def models(n_train):
    """Eigenfaces, then the directions that tell people apart, usually beat raw pixels."""

    def fisherfaces():
        return PCA(min(40, n_train // 3), random_state=0), LinearDiscriminantAnalysis()

    return {
        "nearest neighbour": KNeighborsClassifier(1),
        "fuzzy prototypes": FuzzyPrototypeClassifier(random_state=0),
        "two prototypes a person": FuzzyPrototypeClassifier(2, random_state=0),
        "Fisherfaces, fuzzy prototypes": make_pipeline(
            *fisherfaces(), FuzzyPrototypeClassifier(random_state=0)
        ),
        "memberships, logistic regression": make_pipeline(
            *fisherfaces(),
            FuzzyPrototypeClassifier(2, random_state=0),
            StandardScaler(),
            LogisticRegression(max_iter=1000),
        ),
    }


def draw(model, images, people):
    """The surest and the least sure test faces, above the prototypes of their two best classes."""
    memberships = model.transform(images.reshape(len(images), -1))
    by_doubt = memberships.max(axis=1).argsort()
    figure, axes = pyplot.subplots(3, 6, figsize=(7.5, 4), layout="constrained")
    for column, face in zip(axes.T, [*by_doubt[:-4:-1], *by_doubt[2::-1]], strict=True):
        panels = [(f"person {people[face]}", images[face])]
        for k in memberships[face].argsort()[:-3:-1]:
            own = model.prototypes_[model.prototype_classes_ == k].reshape(-1, *images.shape[1:])
            nearest = min(own, key=lambda image, seen=images[face]: np.linalg.norm(image - seen))
            panels.append((f"{model.classes_[k]}: u = {memberships[face, k]:.2f}", nearest))
        for ax, (title, image) in zip(column, panels, strict=True):
            ax.imshow(np.interp(image, (images.min(), images.max()), (0, 1)), "gray", clim=(0, 1))
            ax.set(xticks=[], yticks=[])
            ax.set_title(title, fontsize=10)
    for ax, label in zip(axes[:, 0], ["new face", "best match", "runner-up"], strict=True):
        ax.set_ylabel(label)
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faces", nargs="?", type=Path)
    parser.add_argument("--picture", type=Path)
    arguments = parser.parse_args()
    images, people = load(arguments.faces) if arguments.faces else cartoons()
    X, train = images.reshape(len(images), -1).astype(float), first_halves(people)
    candidates = models(train.sum())
    for name, model in candidates.items():
        accuracy = model.fit(X[train], people[train]).score(X[~train], people[~train])
        print(f"{accuracy:.3f}  {name}")
    if arguments.picture:
        figure = draw(candidates["two prototypes a person"], images[~train], people[~train])
        figure.savefig(arguments.picture, dpi=70)


if __name__ == "__main__":
    main()
