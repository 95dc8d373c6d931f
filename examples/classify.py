"""Train a linear model or a small network on one of two data sets, and test it.

Both are UCI's (CC BY 4.0), as scikit-learn ships them: the digits of `train.py`, and Breast Cancer
Wisconsin (Diagnostic), by W. Wolberg, O. Mangasarian, N. Street and W. Street.
"""

import pickle
from pathlib import Path

from gridlib import function_main, get_xp


@function_main(name="classify")
def classify(method: str = "linear", dataset: str = "digits", lr: float = 0.01, seed: int = 0):
    """The seed splits the data too, so that the result does not hang on one small test set."""
    from sklearn.datasets import load_breast_cancer, load_digits
    from sklearn.metrics import log_loss
    from sklearn.model_selection import train_test_split
    from sklearn.neural_network import MLPClassifier
    from sklearn.preprocessing import StandardScaler

    x, y = {"digits": load_digits, "cancer": load_breast_cancer}[dataset](return_X_y=True)
    x_train, x_rest, y_train, y_rest = train_test_split(x, y, test_size=0.6, random_state=seed)
    scaler = StandardScaler().fit(x_train)
    x_valid, x_test, y_valid, y_test = train_test_split(
        scaler.transform(x_rest), y_rest, test_size=0.5, random_state=seed
    )
    layers = {"linear": (), "network": (256,)}[method]
    model = MLPClassifier(layers, learning_rate_init=lr, batch_size=64, random_state=seed)
    for epoch in range(1, 31):
        model.partial_fit(scaler.transform(x_train), y_train, classes=sorted(set(y)))
        loss = log_loss(y_valid, model.predict_proba(x_valid))
        get_xp().link.push_metrics({"valid": {"loss": loss}}, step=epoch)
    (get_xp().folder / "model.pkl").write_bytes(pickle.dumps((model, x_test, y_test)))


@function_main(name="score")
def score(model: Path):
    classifier, x_test, y_test = pickle.loads(model.read_bytes())
    get_xp().link.push_metrics({"test": {"accuracy": classifier.score(x_test, y_test)}})
