//! What `hdbscan` and `topics` share: the least size of a cluster, and what to say if there is none.

use crate::operator::{Kind, OptionSpec, Options, Run, Value};

pub(crate) static MIN_CLUSTER_SIZE: OptionSpec = OptionSpec {
    name: "min_cluster_size",
    kind: Kind::Integer(2, i64::MAX),
    default: Some(Value::Integer(15)),
    doc: "The fewest rows that make a cluster.",
};

pub(crate) const REMEDY: &str = "lower min_cluster_size, or use more rows";

pub(crate) fn min_cluster_size(options: &Options) -> usize {
    options.count(&MIN_CLUSTER_SIZE).unwrap_or_default()
}

pub(crate) fn report_only_noise(run: &Run, relation: &str) {
    run.notice(&format!(
        "{relation} does not fall into clusters of {} rows or more; {REMEDY}",
        min_cluster_size(run.options())
    ));
}
