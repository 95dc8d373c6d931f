"""A study of the handwritten digits in three programs: prepare, train and evaluate.

See `train.py` for the data's source.
"""

import pickle
from pathlib import Path

from gridlib import function_main, get_xp, should_stop


@function_main(name="prepare")
def prepare(components: int = 32):
    """Split the images, and keep so many of their principal components."""
    from sklearn.datasets import load_digits
    from sklearn.decomposition import PCA
    from sklearn.model_selection import train_test_split

    images, labels = load_digits(return_X_y=True)
    x_train, x_rest, y_train, y_rest = train_test_split(images / 16, labels, random_state=0)
    x_valid, x_test, y_valid, y_test = train_test_split(
        x_rest, y_rest, test_size=0.5, random_state=0
    )
    pca = PCA(components, random_state=0).fit(x_train)
    parts = {"train": (x_train, y_train), "valid": (x_valid, y_valid), "test": (x_test, y_test)}
    for name, (x, y) in parts.items():
        (get_xp().folder / f"{name}.pkl").write_bytes(pickle.dumps((pca.transform(x), y)))
    get_xp().link.push_metrics({"variance": pca.explained_variance_ratio_.sum()})


@function_main(name="train")
def train(
    data: Path,
    lr: float = 1e-3,
    seed: int = 0,
    epochs: int = 20,
    width: int = 64,
    alpha: float = 1e-4,
    batch: int = 200,
):
    from sklearn.metrics import log_loss
    from sklearn.neural_network import MLPClassifier

    x_train, y_train = pickle.loads((data / "train.pkl").read_bytes())
    x_valid, y_valid = pickle.loads((data / "valid.pkl").read_bytes())
    model = MLPClassifier(
        (width,), alpha=alpha, batch_size=batch, learning_rate_init=lr, random_state=seed
    )
    for epoch in range(1, epochs + 1):
        model.partial_fit(x_train, y_train, classes=range(10))
        loss = log_loss(y_valid, model.predict_proba(x_valid))
        get_xp().link.push_metrics({"valid": {"loss": loss}}, step=epoch)
        if should_stop():  # Only in a race.
            break
    (get_xp().folder / "model.pkl").write_bytes(pickle.dumps(model))


@function_main(name="evaluate")
def evaluate(model: Path, images: Path):
    x_test, y_test = pickle.loads(images.read_bytes())
    accuracy = pickle.loads(model.read_bytes()).score(x_test, y_test)
    get_xp().link.push_metrics({"test": {"accuracy": accuracy}})
