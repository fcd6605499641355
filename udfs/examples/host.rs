//! Adds Lacuna to an application's own DataFusion session, and queries Arrow data that it holds.
//!
//! Run it with `cargo run --example host`.

use std::f64::consts::TAU;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, ListArray, RecordBatch};
use datafusion::arrow::datatypes::Float64Type;
use datafusion::error::Result;
use datafusion::prelude::SessionContext;
use datafusion::scalar::ScalarValue;

/// `count` points on a circle around the origin.
fn circle(count: i64, radius: f64) -> Result<RecordBatch> {
    let vectors = (0..count).map(|id| {
        let (y, x) = (TAU * id as f64 / count as f64).sin_cos();
        Some([Some(radius * x), Some(radius * y)])
    });
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..count));
    let vectors: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(vectors));
    let columns = [("id", ids), ("embedding", vectors)];
    Ok(RecordBatch::try_from_iter(columns)?)
}

#[tokio::main]
async fn main() -> Result<()> {
    let context = SessionContext::new();
    lacuna_udfs::register(&context)?;
    context.register_batch("ring", circle(24, 1.0)?)?;
    context.register_batch("inside", circle(6, 0.5)?)?;

    let holes = "SELECT hole_id, birth, death FROM persistence(ring, metric => 'euclidean')";
    context.sql(holes).await?.show().await?;

    let filled = "SELECT hole_id, mixup, added_ids FROM mixup(ring, inside, metric => $metric)";
    let parameters = vec![("metric", ScalarValue::from("euclidean"))];
    let filled = context.sql(filled).await?.with_param_values(parameters)?;
    filled.show().await
}
