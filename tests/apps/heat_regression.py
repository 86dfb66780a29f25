"""Logistic regression by gradient descent, on a Heat array that is split by rows."""

import sys

import heat as ht
import timer

FAULT = sys.argv[1]
ROWS, FEATURES, WATCHED, STEPS = 200_000, 32, 60, 280
STEPS *= timer.LENGTH


def load():
    """Keeps a period of the record, most of which lies on rank 1."""
    ht.random.seed(1)
    record = ht.random.rand(2 * ROWS, FEATURES, split=0) - 0.5
    first = ROWS * 9 // 10
    x = record[first : first + ROWS]
    if FAULT != "heat_unbalanced_slice":
        x.balance_()
    return x, (x.sum(axis=1, keepdims=True) > 0).astype(ht.float32)


def predict(x, weights):
    score = (x * weights).sum(axis=1, keepdims=True)  # planted: heat_unbalanced_slice
    return 1 / (1 + ht.exp(-score))


def gradient(x, error, step):
    terms = x * error  # planted: heat_unbalanced_slice
    if FAULT == "heat_needless_resplit" and step % 10 == 0:
        terms = ht.resplit(terms, 1)  # planted: heat_needless_resplit
    total = terms.sum(axis=0)  # planted: heat_unbalanced_slice
    return total.resplit_(None) / ROWS


def watched_errors(error):
    stride = ROWS // WATCHED
    if FAULT == "heat_single_elements":
        rows = range(0, ROWS, stride)
        return [error[row, 0].item() for row in rows]  # planted: heat_single_elements
    return error[::stride, 0].numpy().tolist()


def main():
    x, labels = load()
    weights = ht.zeros(FEATURES)
    history = []
    started = timer.start()
    for step in range(STEPS):
        error = predict(x, weights) - labels
        weights -= gradient(x, error, step)
        history.append(watched_errors(error))
    timer.stop(started)


main()
