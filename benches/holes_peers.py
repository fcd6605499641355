"""Runs one peer on one input, in its own process: `holes_peers.py PEER INPUT METRIC RESULT`.

The clock runs from vectors in memory to bars, so imports and reading the file are free.
"""

import importlib
import os
import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from inputs import Array, vectors
from scipy.spatial.distance import pdist, squareform

# Each peer's module, and its H1 barcode from a square matrix, up to a threshold.
PEERS: dict[str, tuple[str, Callable[[Any, Array, float], Array]]] = {
    "RedZeD": (
        "redzed_tda",
        lambda module, matrix, limit: module.rips(matrix, threshold=limit)[1],
    ),
    "ripser": (
        "ripser",
        lambda module, matrix, limit: module.ripser(matrix, thresh=limit, distance_matrix=True)[
            "dgms"
        ][1],
    ),
    "giotto-ph": (
        "gph",
        lambda module, matrix, limit: module.ripser_parallel(
            matrix, thresh=limit, metric="precomputed", n_threads=-1
        )["dgms"][1],
    ),
    "GUDHI": (
        "gudhi.sklearn.rips_persistence",
        lambda module, matrix, limit: module.RipsPersistence(
            homology_dimensions=1,
            threshold=limit,
            # From a full matrix whose halves differ in the last bit, it can lose the longest bar.
            input_type="lower distance matrix",
            homology_coeff_field=2,
        ).fit_transform([matrix])[0],
    ),
}


def _matrix(rows: Array, metric: str) -> Array:
    """The distances as fast as NumPy gives them: one matrix product, and then in place."""
    if metric == "jensen_shannon":
        return np.asarray(squareform(pdist(rows, "jensenshannon") / np.sqrt(np.log(2))))
    if metric == "cosine":
        rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    matrix: Array = rows @ rows.T
    if metric == "cosine":
        np.subtract(1, matrix, out=matrix)
    else:
        halves = matrix.diagonal() / 2
        np.subtract(halves, matrix, out=matrix)
        matrix += halves[:, None]
        matrix *= 2
    np.maximum(matrix, 0, out=matrix)
    np.fill_diagonal(matrix, 0)
    return matrix if metric == "cosine" else np.sqrt(matrix, out=matrix)


def _graph(table: pa.Table) -> tuple[Array, float]:
    """A matrix in which absent pairs lie beyond the threshold, and that threshold."""
    source, target, distance = (table[name].to_numpy() for name in ("source", "target", "distance"))
    nodes, longest = max(source.max(), target.max()) + 1, distance.max()
    matrix = np.full((nodes, nodes), 4 * longest)
    matrix[source, target] = matrix[target, source] = distance
    np.fill_diagonal(matrix, 0)
    return matrix, np.inf if matrix.max() == longest else 2 * longest


def main(peer: str, path: str, metric: str, result: str) -> None:
    module_name, barcode = PEERS[peer]
    module, table = importlib.import_module(module_name), pq.read_table(path)
    if sys.platform == "linux":
        # A peer that outgrows the machine fails on its own, rather than take the benchmark along.
        most = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 9 // 10
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))
    if metric == "precomputed":
        matrix, limit = _graph(table)
        start = time.perf_counter()
    else:
        rows, limit = vectors(table), np.inf
        start = time.perf_counter()
        matrix = _matrix(rows, metric)
    measured = time.perf_counter()
    bars = barcode(module, matrix, limit)
    end = time.perf_counter()
    np.savez(result, bars=bars, seconds=end - start, barcode_seconds=end - measured)


if __name__ == "__main__":
    main(*sys.argv[1:])
