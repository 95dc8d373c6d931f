"""The digits again, configured by gin."""

import gin

from gridlib import get_xp, gin_main


@gin.configurable
def classifier(neighbours=5, weights="uniform"):
    from sklearn.neighbors import KNeighborsClassifier

    return KNeighborsClassifier(neighbours, weights=weights)


@gin_main("conf/digits.gin")
def train(model, valid_share=0.25):
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    parts = train_test_split(*load_digits(return_X_y=True), test_size=valid_share, random_state=0)
    x_train, x_valid, y_train, y_valid = parts
    accuracy = model.fit(x_train, y_train).score(x_valid, y_valid)
    get_xp().link.push_metrics({"valid": {"accuracy": accuracy}})
