//! `hdbscan`: finds the dense clusters among points.

use datafusion::common::Result;
use lacuna::space::hdbscan;

use super::shared::clusters::{MIN_CLUSTER_SIZE, REMEDY, min_cluster_size, report_only_noise};
use super::shared::columns::{INPUT, integers};
use crate::input::{Input, Shape};
use crate::operator::{
    Column, ColumnType, Function, Kind, OptionSpec, Relation, Run, VECTOR, if_too_few,
};

static MIN_SAMPLES: OptionSpec = OptionSpec {
    name: "min_samples",
    kind: Kind::Integer(1, i64::MAX),
    default: None,
    doc: "Density is measured by the distance to this many other rows; more makes more noise. By \
          default `min_cluster_size`.",
};

pub(super) static FUNCTION: Function = Function {
    name: "hdbscan",
    summary: "Finds the dense clusters among points.",
    description: "\
        It is exact HDBSCAN under Euclidean distance, with clusters chosen by excess of mass. It \
        suits points of few dimensions, such as the positions that `umap` gives.",
    example: "\
WITH points(id, embedding) AS (
  VALUES (1, [0]), (2, [1]), (3, [2]), (4, [3]), (5, [50]), (6, [51]), (7, [52]), (8, [400]))
SELECT * FROM hdbscan(points, min_cluster_size => 3, min_samples => 2);",
    relations: &[Relation::new(
        "points",
        |_| Shape::Points,
        "`id` and `embedding`.",
    )],
    options: &[&MIN_CLUSTER_SIZE, &MIN_SAMPLES, &VECTOR],
    columns: &[
        INPUT,
        Column::new(
            "cluster_id",
            ColumnType::Integer,
            "The row's cluster, from 1, the largest first; NULL for noise.",
        ),
    ],
    to_save_memory: "use fewer rows or columns",
    check: |_, _| Ok(()),
    body,
};

fn body(run: &Run, inputs: &[Input]) -> Result<()> {
    let (points, options) = (&inputs[0], run.options());
    let clusters = run.step("clustering", |control| {
        let vectors = points.matrix(0..points.len(), control)?;
        let _memory = run.reserve(vectors.len() * size_of::<f64>())?;
        let (size, samples) = (min_cluster_size(options), options.count(&MIN_SAMPLES));
        hdbscan(vectors.view(), size, samples, control)
            .map_err(|error| if_too_few(error, REMEDY, |other| points.explain(other, 0)))
    })?;
    if !clusters.is_empty() && clusters.iter().all(Option::is_none) {
        report_only_noise(run, points.name());
    }
    let cluster_id = |row: &Option<usize>| Some(clusters[(*row)?]? as usize + 1);
    run.extend(points, |rows| Ok(vec![integers(rows, cluster_id)]))
}
