"""Runs the peers of one step, in its own process: `text_peers.py STEP RESULT INPUT...`.

The clock runs from data in memory to the result, so imports, reading the file and compiling are
free. Every peer may use every core.
"""

import multiprocessing
import os
import pickle
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from inputs import vectors

# What each piece of work gave, and the seconds that it took.
Results = dict[str, tuple[Any, float]]

CORES = os.cpu_count() or 1
PRETRAINED = "sentence-transformers/all-MiniLM-L6-v2"
# Enough rows for umap-learn to take, and so compile, the paths that it takes on large inputs.
WARM_UP_ROWS = 4200

_inherited: dict[str, Any] = {}


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def _infer(text: str) -> Any:
    words = _inherited["tokenizer"](text)
    return _inherited["model"].infer_vector(words, alpha=0.025, min_alpha=0.0001, epochs=100)


def _infer_all(texts: list[str]) -> Any:
    """As top2vec infers. gensim does that on one core, so each core gets a process."""
    with multiprocessing.get_context("fork").Pool(CORES) as pool:
        return np.array(pool.map(_infer, texts, chunksize=100))


def doc2vec(training: pa.Table, other: pa.Table) -> Results:
    """One run of top2vec, within which gensim's training is timed too."""
    top2vec: Any = import_module("top2vec.top2vec")
    results: Results = {}
    train = top2vec.Doc2Vec

    def timed_training(**settings: object) -> Any:
        model, seconds = _timed(partial(train, **settings))
        results["training"] = model.dv.vectors, seconds
        _inherited.update(model=model, tokenizer=top2vec.default_tokenizer)
        results["inference"] = _timed(partial(_infer_all, other["abstract"].to_pylist()))
        results["titles"] = _timed(partial(_infer_all, other["title"].to_pylist()))
        return model

    top2vec.Doc2Vec = timed_training
    noise = np.random.default_rng(0).random((WARM_UP_ROWS, 300), np.float32)
    top2vec.umap.UMAP(n_components=5, metric="cosine", n_epochs=11).fit(noise)
    texts = training["abstract"].to_pylist()
    settings = {"use_corpus_file": True, "workers": CORES, "verbose": False}
    model, seconds = _timed(partial(top2vec.Top2Vec, texts, embedding_model="doc2vec", **settings))
    seconds -= results["inference"][1] + results["titles"][1]
    results["topics"] = [list(words[:10]) for words in model.topic_words], seconds
    results["tokens"] = [top2vec.default_tokenizer(text) for text in texts], 0.0
    return results


def umap(training: pa.Table, other: pa.Table) -> Results:
    fitted, new = (vectors(table).astype(np.float32) for table in (training, other))
    results: Results = {}
    for layout, is_legacy in (("legacy", True), ("Adam", False)):
        settings = {"n_neighbors": 50, "n_components": 5, "metric": "cosine"}
        make = partial(import_module("umap").UMAP, compatibility_layout=is_legacy, **settings)
        make(n_epochs=12).fit(fitted[:WARM_UP_ROWS]).transform(new[:WARM_UP_ROWS])
        model = make()
        results[f"fit, {layout}"] = _timed(partial(model.fit_transform, fitted))
        results[f"transform, {layout}"] = _timed(partial(model.transform, new))
    return results


def hdbscan(positions: pa.Table) -> Results:
    rows = vectors(positions)
    plain, fast = (import_module(name).HDBSCAN for name in ("hdbscan", "fast_hdbscan"))
    models = {
        "exact": plain(min_cluster_size=15, approx_min_span_tree=False),
        "hdbscan": plain(min_cluster_size=15, core_dist_n_jobs=CORES),
        "fast_hdbscan": fast(min_cluster_size=15),
    }
    results: Results = {}
    for name, model in models.items():
        runs = [_timed(partial(model.fit_predict, rows)) for _ in range(4)]
        results[name] = sorted(runs[1:], key=lambda run: run[1])[1]
    return results


def pretrained(papers: pa.Table) -> Results:
    model = import_module("sentence_transformers").SentenceTransformer(PRETRAINED, device="cpu")
    texts = papers["abstract"].to_pylist()
    model.encode(texts[:32])
    return {"vectors": _timed(partial(model.encode, texts))}


STEPS: dict[str, Callable[..., Results]] = {
    step.__name__: step for step in (doc2vec, umap, hdbscan, pretrained)
}

if __name__ == "__main__":
    step, result, *paths = sys.argv[1:]
    Path(result).write_bytes(pickle.dumps(STEPS[step](*map(pq.read_table, paths))))
