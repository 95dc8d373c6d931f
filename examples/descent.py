"""Logistic regression on the handwritten digits, which resumes and so can be branched.

See `train.py` for the data's source.
"""

import os

import numpy

from gridlib import function_main, get_xp


@function_main(name="descend", exclude=["publish_every"])
def descend(lr: float = 5.0, steps: int = 800, cooldown: int = 0, publish_every: int = 200):
    """The learning rate falls to 0 during the last `cooldown` steps."""
    from sklearn.datasets import load_digits
    from sklearn.metrics import log_loss

    images, labels = load_digits(return_X_y=True)
    order = numpy.random.default_rng(0).permutation(len(labels))
    images = images[order] / 16
    labels = labels[order]

    xp = get_xp()
    file = xp.folder / "state.npz"
    state = numpy.load(file) if file.exists() else {"weights": numpy.zeros((64, 10)), "step": 0}
    weights = state["weights"]
    if state["step"] and state["step"] % publish_every == 0:
        xp.publish(file, step=state["step"])  # A kill may have come just after the save.
    for step in range(state["step"] + 1, steps + 1):
        # The batch follows from the step, so a branch sees the data that an unbroken run would.
        batch = numpy.random.default_rng(step).integers(1400, size=32)
        errors = softmax(images[batch] @ weights) - numpy.eye(10)[labels[batch]]
        share = min(1, (steps - step) / cooldown) if cooldown else 1
        weights = weights - share * lr * images[batch].T @ errors / len(batch)
        if step % 10 and step < steps:
            continue
        loss = log_loss(labels[1400:], softmax(images[1400:] @ weights))
        xp.link.push_metrics({"valid": {"loss": loss}}, step=step)
        numpy.savez(xp.folder / "partial.npz", weights=weights, step=step)
        os.replace(xp.folder / "partial.npz", file)
        if step % publish_every == 0:
            xp.publish(file, step=step)


def softmax(scores):
    powers = numpy.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)
