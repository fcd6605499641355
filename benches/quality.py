"""How good vectors, layouts and topics are. Each measure is the same code for both sides."""

from itertools import combinations

import numpy as np
from inputs import Array
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

NEIGHBOURS = 15


def unit(rows: Array) -> Array:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30))


def _queries(rows: int, most: int) -> list[NDArray[np.int64]]:
    """A fixed sample of the rows, in blocks."""
    sample = np.random.default_rng(0).permutation(rows)[:most]
    return np.array_split(sample, -(-len(sample) // 500))


def venue_accuracy(rows: Array, venues: list[str]) -> float:
    """How often the 10 nearest other papers vote for a paper's own venue."""
    rows, labels = unit(rows), np.unique(venues, return_inverse=True)[1]
    right: list[bool] = []
    for block in _queries(len(rows), 10_000):
        similarity = rows[block] @ rows.T
        similarity[np.arange(len(block)), block] = -2
        votes = labels[np.argpartition(-similarity, 10)[:, :10]]
        right += list(np.array([np.bincount(it).argmax() for it in votes]) == labels[block])
    return float(np.mean(right))


def retrieval(titles: Array, abstracts: Array) -> float:
    """How often a title's own abstract is among the 10 nearest to it."""
    titles, abstracts = unit(titles), unit(abstracts)
    found: list[bool] = []
    for block in _queries(len(titles), 10_000):
        similarity = titles[block] @ abstracts.T
        own = similarity[np.arange(len(block)), block]
        found += list((similarity >= own[:, None]).sum(axis=1) <= 10)
    return float(np.mean(found))


def faithfulness(sources: tuple[Array, Array], places: tuple[Array, Array]) -> tuple[float, float]:
    """Trustworthiness (Venna and Kaski 2001) and recall of the neighbours that some rows have among
    the fitted ones. Each pair is those rows and the fitted rows, which may be one array."""
    own = int(places[0] is places[1])
    queries, fitted = map(unit, sources)
    ranks = []
    for block in _queries(len(queries), 3000):
        similarity = queries[block] @ fitted.T
        near = np.argsort(cdist(places[0][block], places[1]))[:, own : own + NEIGHBOURS]
        for row, columns in zip(similarity, near, strict=True):
            ranks.append((row > row[columns, None]).sum(axis=1) + 1 - own)
    excess = np.maximum(np.array(ranks) - NEIGHBOURS, 0)
    worst = (2 * len(fitted) - 3 * NEIGHBOURS - 1) / 2
    return float(1 - excess.mean() / worst), float((excess == 0).mean())


def coherence(topics: list[list[str]], texts: list[set[str]]) -> float:
    """The mean normalised pointwise mutual information of a topic's words, counted by text."""
    places: dict[str, set[int]] = {word: set() for topic in topics for word in topic}
    for number, text in enumerate(texts):
        for word in text & places.keys():
            places[word].add(number)

    def npmi(a: set[int], b: set[int]) -> float:
        both = len(a & b) / len(texts)
        return float(np.log(len(a) * len(b) / len(texts) ** 2) / np.log(both) - 1) if both else -1

    pairs = (pair for topic in topics for pair in combinations(topic, 2))
    return float(np.mean([npmi(places[a], places[b]) for a, b in pairs]))
