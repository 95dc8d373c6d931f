"""A plain script, which knows nothing of gridlib: it prints its accuracy on the digits."""

import argparse

from sklearn.datasets import load_digits
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import train_test_split

parser = argparse.ArgumentParser()
parser.add_argument("--alpha", type=float, default=1e-4)
parser.add_argument("--loss", default="hinge")
parser.add_argument("--epochs", type=int, default=5)
parser.add_argument("--average", action="store_true")
args = parser.parse_args()

images, labels = load_digits(return_X_y=True)
x_train, x_valid, y_train, y_valid = train_test_split(images / 16, labels, random_state=0)
model = SGDClassifier(args.loss, alpha=args.alpha, average=args.average, random_state=0)
for epoch in range(args.epochs):
    model.partial_fit(x_train, y_train, classes=range(10))
    print(f"epoch {epoch + 1}: accuracy {model.score(x_valid, y_valid):.4f}")
