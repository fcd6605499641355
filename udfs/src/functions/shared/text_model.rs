//! A doc2vec model as a table: what `doc2vec` writes and `embed` reads.

use datafusion::arrow::array::{Array, AsArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, UInt64Type};
use datafusion::common::{Result, internal_err};
use lacuna::text::{Doc2vec, Doc2vecParts};
use lacuna::{Control, Fingerprint};

use super::columns::{integers, texts, vectors};
use super::model::{Seal, Stored};
use super::provenance::{MODEL_NAME, model_name};
use crate::input::{Input, ModelColumns};
use crate::operator::{Column, ColumnType, Run, engine_error};

pub(crate) static STORED: ModelColumns = ModelColumns {
    maker: "doc2vec",
    header: "text_model",
    vectors: &["embedding", "weights"],
    others: &["kind", "count"],
};

pub(crate) const COLUMNS: &[Column] = &[
    Column::new(
        "kind",
        ColumnType::Text,
        "`'word'`, or `'node'` for a branch of the tree by which the model predicts words.",
    ),
    Column::new(
        "id",
        ColumnType::Text,
        "The word; or `#` and the node's number.",
    ),
    Column::new(
        "count",
        ColumnType::Integer,
        "How often the word occurs in `docs`.",
    ),
    Column::new(
        "embedding",
        ColumnType::Vector,
        "The word's vector, in the same space as those that `embed` gives to texts.",
    ),
    Column::new("weights", ColumnType::Vector, "The node's vector."),
    MODEL_NAME,
    Column::new(
        "text_model",
        ColumnType::Text,
        "The model's options, format and fingerprint, as JSON.",
    ),
];

fn content(parts: &Doc2vecParts) -> u64 {
    let mut hash = Fingerprint::default();
    let words = parts.words.iter().zip(&parts.counts);
    for ((word, &count), vector) in words.zip(parts.word_vectors.rows()) {
        hash.text(word).integer(count).vector(vector);
    }
    for vector in parts.node_vectors.rows() {
        hash.vector(vector);
    }
    hash.finish()
}

fn node_id(node: usize) -> String {
    format!("#{node}")
}

/// Emits the model's words, the commonest first, and then its nodes.
pub(crate) fn write(run: &Run, parts: &Doc2vecParts) -> Result<()> {
    let words = parts.words.len();
    let rows: Vec<usize> = (0..words + parts.node_vectors.nrows()).collect();
    let seal = Seal::new(&STORED, &parts.settings, rows.len(), content(parts))?;
    let name = model_name(STORED.maker, seal.fingerprint);
    let word = |row: &usize| (*row < words).then_some(*row);
    let node = |row: &usize| row.checked_sub(words);
    run.emit(&rows, |rows| {
        Ok(vec![
            texts(rows, |row| Some(word(row).map_or("node", |_| "word"))),
            texts(rows, |row| {
                (node(row).map(node_id)).or_else(|| parts.words.get(*row).cloned())
            }),
            integers(rows, |row| word(row).map(|it| parts.counts[it] as usize)),
            vectors(rows, |row| word(row).map(|it| parts.word_vectors.row(it))),
            vectors(rows, |row| node(row).map(|it| parts.node_vectors.row(it))),
            texts(rows, |_| Some(&name)),
            texts(rows, |_| Some(&seal.header)),
        ])
    })
}

/// The model in a relation, and its value of `embedding_model`.
pub(crate) fn read(model: &Input, control: &Control) -> Result<(Doc2vec, String)> {
    let (stored, settings) = Stored::open(model, &STORED)?;
    let ids = cast(&model.ids((0..model.len()).map(Some))?, &DataType::Utf8)?;
    // pandas stores integers among NULLs as floats.
    let (Some(kinds), Some(counts)) = (
        model.extra("kind", &DataType::Utf8View)?,
        model.extra("count", &DataType::UInt64)?,
    ) else {
        return internal_err!("a model was planned without its columns");
    };
    let (ids, counts) = (ids.as_string::<i32>(), counts.as_primitive::<UInt64Type>());

    let (mut words, mut nodes) = (Vec::new(), Vec::new());
    for (row, kind) in kinds.as_string_view().iter().enumerate() {
        match kind {
            Some("word") if counts.is_valid(row) => words.push(row),
            Some("node") => nodes.push(row),
            _ => {
                let row = model.describe_row(row);
                return Err(stored.edited(&format!("{row} is neither a counted word nor a node")));
            }
        }
    }
    words.sort_by_key(|&row| (std::cmp::Reverse(counts.value(row)), ids.value(row)));
    nodes.sort_by_key(|&row| (ids.value(row).len(), ids.value(row)));
    if (nodes.iter().enumerate()).any(|(node, &row)| ids.value(row) != node_id(node)) {
        return Err(stored.edited("a node is missing or repeated"));
    }
    let parts = Doc2vecParts {
        words: words.iter().map(|&row| ids.value(row).to_owned()).collect(),
        counts: words.iter().map(|&row| counts.value(row)).collect(),
        word_vectors: stored.vectors("embedding", &words)?,
        node_vectors: stored.vectors("weights", &nodes)?,
        settings,
    };
    let seal = stored.verify(content(&parts))?;
    let model = Doc2vec::from_parts(parts, control).map_err(engine_error)?;
    Ok((model, model_name(STORED.maker, seal.fingerprint)))
}
