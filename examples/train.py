"""Train a small neural network on scikit-learn's handwritten digits.

The data is the test part of UCI's Optical Recognition of Handwritten Digits, by E. Alpaydin and
C. Kaynak (CC BY 4.0), as scikit-learn ships it.
"""

import os
import pickle
import time

from gridlib import function_main, get_xp, on_checkpoint, should_stop


@function_main(exclude=["save_every", "pause"])
def main(
    lr: float = 1e-3,
    width: int = 64,
    seed: int = 0,
    epochs: int = 20,
    save_every: int = 5,
    pause: float = 0.0,
    alpha: float = 1e-4,
    batch: int = 200,
):
    """`pause` is seconds of rest after each epoch, for a run that is slow enough to watch."""
    from sklearn.datasets import load_digits
    from sklearn.metrics import log_loss
    from sklearn.model_selection import train_test_split
    from sklearn.neural_network import MLPClassifier

    images, labels = load_digits(return_X_y=True)
    x_train, x_valid, y_train, y_valid = train_test_split(images / 16, labels, random_state=0)

    xp = get_xp()
    checkpoint = xp.folder / "checkpoint.pkl"
    if checkpoint.exists():
        model, history = pickle.loads(checkpoint.read_bytes())
        xp.link.update_history(history)
        print(f"Resuming after epoch {len(history)}")
    else:
        model = MLPClassifier(
            (width,), alpha=alpha, batch_size=batch, learning_rate_init=lr, random_state=seed
        )

    # The callback can come at any moment, so it saves the state of the last whole epoch.
    state = pickle.dumps((model, xp.link.history))

    @on_checkpoint
    def save():
        partial = checkpoint.with_suffix(".partial")
        partial.write_bytes(state)
        os.replace(partial, checkpoint)

    for epoch in range(len(xp.link.history) + 1, epochs + 1):
        model.partial_fit(x_train, y_train, classes=range(10))
        valid = {
            "loss": log_loss(y_valid, model.predict_proba(x_valid)),
            "accuracy": model.score(x_valid, y_valid),
        }
        xp.link.push_metrics({"train": {"loss": model.loss_}, "valid": valid})
        state = pickle.dumps((model, xp.link.history))
        print(f"Epoch {epoch}: accuracy {valid['accuracy']:.1%}")
        must_stop = should_stop()  # Only in a race.
        if epoch % save_every == 0 or epoch == epochs or must_stop:
            save()
        if must_stop:
            break
        time.sleep(pause)


if __name__ == "__main__":
    main()
