//! Sessions that record what they say, seeded data, and results as plain values.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use datafusion::arrow::array::{ArrayRef, Int64Array, ListArray, RecordBatch};
use datafusion::arrow::datatypes::Float64Type;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::error::Result;
use datafusion::prelude::SessionContext;
use lacuna_udfs::{Listener, SessionOptions, session_with};

pub const SQUARE: &str = "CREATE TABLE square(id INT, embedding DOUBLE[]) AS
    VALUES (1, [0, 0]), (2, [1, 0]), (3, [1, 1]), (4, [0, 1])";

/// 120 invented texts in three themes, each of which has eight words of its own.
pub const DOCS: &str = "CREATE TABLE docs AS
    WITH tokens AS (
      SELECT d.value AS id, p.value AS place,
             (d.value * d.value * 31 + p.value * p.value * 17 + d.value * p.value * 7) % 127 AS draw
      FROM range(120) d, range(30) p)
    SELECT id, ['sea', 'sky', 'soil'][id % 3 + 1] AS theme,
           string_agg(['coral', 'reef', 'tide', 'whale', 'kelp', 'wave', 'shell', 'salt',
                       'comet', 'orbit', 'star', 'moon', 'nebula', 'planet', 'quasar', 'solar',
                       'root', 'clay', 'worm', 'seed', 'loam', 'moss', 'fungus', 'humus']
                      [id % 3 * 8 + draw % 8 + 1], ' ' ORDER BY place) AS abstract
    FROM tokens GROUP BY id";

/// The stages from [`DOCS`] to topics, each as a table's name and its query.
pub const STAGES: [(&str, &str); 4] = [
    (
        "model",
        "SELECT * FROM doc2vec(docs, dims => 12, epochs => 10, min_count => 1, sample => 0)",
    ),
    ("embedded", "SELECT * FROM embed(docs, model)"),
    ("fitted", "SELECT * FROM umap(embedded, dims => 2)"),
    (
        "found",
        "SELECT * FROM topics(fitted, min_cluster_size => 25)",
    ),
];

/// Creates [`DOCS`] and the tables of [`STAGES`].
pub async fn add_pipeline(session: &SessionContext) {
    query(session, DOCS).await;
    for (name, sql) in STAGES {
        query(session, &format!("CREATE TABLE {name} AS {sql}")).await;
    }
}

/// A path from the root of the repository.
pub fn in_repository(path: &str) -> PathBuf {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.parent().unwrap().join(path)
}

/// Keeps the notices of a session.
#[derive(Default)]
pub struct Notices(Mutex<Vec<String>>);

impl Notices {
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

impl Listener for Notices {
    fn notice(&self, message: &str) {
        self.0.lock().unwrap().push(message.to_owned());
    }

    fn progress(&self, _task: u64, _label: &str, _share: f64) {}

    fn finished(&self, _task: u64) {}
}

pub fn session_with_notices() -> (SessionContext, Arc<Notices>) {
    let notices = Arc::new(Notices::default());
    let options = SessionOptions {
        listener: Some(notices.clone()),
        ..SessionOptions::default()
    };
    (session_with(options).unwrap(), notices)
}

/// Each cell as text. A float's text gives back its bits.
pub fn cells(batches: &[RecordBatch]) -> Vec<Vec<String>> {
    let format = FormatOptions::new().with_null("NULL");
    let mut rows = Vec::new();
    for batch in batches {
        let columns: Vec<_> = (batch.columns().iter())
            .map(|column| ArrayFormatter::try_new(column, &format).unwrap())
            .collect();
        let row = |row| columns.iter().map(|it| it.value(row).to_string()).collect();
        rows.extend((0..batch.num_rows()).map(row));
    }
    rows
}

pub async fn try_query(session: &SessionContext, sql: &str) -> Result<Vec<Vec<String>>> {
    Ok(cells(&session.sql(sql).await?.collect().await?))
}

pub async fn query(session: &SessionContext, sql: &str) -> Vec<Vec<String>> {
    let rows = try_query(session, sql).await;
    rows.unwrap_or_else(|error| panic!("{sql}\n{error}"))
}

pub async fn numbers(session: &SessionContext, sql: &str) -> Vec<Vec<f64>> {
    let parse = |row: Vec<String>| row.iter().map(|cell| cell.parse().unwrap()).collect();
    query(session, sql).await.into_iter().map(parse).collect()
}

pub async fn failure(session: &SessionContext, sql: &str) -> String {
    let error = try_query(session, sql).await.expect_err(sql);
    error.strip_backtrace()
}

/// Requires each row of `actual` to match a row of `expected` of its own, to within 1e-6.
pub fn assert_same_bars(actual: &[Vec<f64>], expected: &[Vec<f64>], what: &str) {
    assert_eq!(actual.len(), expected.len(), "the number of bars of {what}");
    let error = |(&a, &b): (&f64, &f64)| match a == b {
        true => 0.0,
        false => (a - b).abs() / a.min(b).max(1.0),
    };
    let mut unmatched = expected.to_vec();
    for bar in actual {
        let errors = unmatched
            .iter()
            .map(|it| it.iter().zip(bar).map(error).sum::<f64>());
        let (nearest, error) = errors
            .enumerate()
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .unwrap();
        assert!(error <= 1e-6, "{what} has no bar {bar:?}");
        unmatched.swap_remove(nearest);
    }
}

/// Seeded random numbers, by SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut bits = self.0;
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((bits ^ (bits >> 31)) % bound as u64) as usize
    }

    /// Vectors of whole numbers from 1 to `levels`. Few levels give many equal distances.
    pub fn vectors(&mut self, count: usize, width: usize, levels: usize) -> Vec<Vec<f64>> {
        let vector = |_| {
            (0..width)
                .map(|_| 1.0 + self.below(levels) as f64)
                .collect()
        };
        (0..count).map(vector).collect()
    }

    pub fn shuffled(&mut self, count: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..count).collect();
        (1..count).for_each(|last| order.swap(last, self.below(last + 1)));
        order
    }
}

/// `id`, counted from 0, and `embedding`.
pub fn points(vectors: &[Vec<f64>]) -> RecordBatch {
    let lists = vectors.iter().map(|it| Some(it.iter().copied().map(Some)));
    let lists: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(lists));
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..vectors.len() as i64));
    RecordBatch::try_from_iter([("id", ids), ("embedding", lists)]).unwrap()
}

/// Registers `count` seeded points in a cube, with few equal distances.
pub fn add_cloud(session: &SessionContext, name: &str, count: usize, width: usize, seed: u64) {
    let cloud = points(&Random(seed).vectors(count, width, 100_000));
    session.register_batch(name, cloud).unwrap();
}
