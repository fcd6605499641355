//! The likely reason for a result that says nothing: no holes, or no mixup.
//!
//! Either is easily read as "nothing is missing" or "nothing is filled", when the cause is more
//! often the size or the geometry of the input.

use std::ops::Range;

use datafusion::common::Result;
use lacuna::space::Metric;
use lacuna::topology::Hole;
use ndarray::Array1;

use super::metric::{MAX_DISTANCE, metric, min_persistence};
use super::study::Study;
use crate::input::Input;
use crate::operator::Run;
use crate::wording::{counted, listed};

/// Below this many rows, having no hole is unremarkable.
const FEW_ROWS: usize = 30;

/// From this many dimensions on, a mean of many vectors lies far from each of them.
const MANY_DIMENSIONS: usize = 30;

/// The most rows that are looked at for a diagnosis.
const INSPECTED: usize = 200;

/// Says why `groups` of `input` have no holes. `longest` is the greatest persistence in the first
/// of them, if `min_persistence` is all that left it empty.
pub(crate) fn no_holes(
    run: &Run,
    input: &Input,
    groups: &[usize],
    longest: Option<f64>,
) -> Result<()> {
    let subject = input.describe_group(groups[0]);
    let reason = match longest {
        Some(longest) => format!(
            "its most persistent has {longest:.3e}, and min_persistence is {}; lower that",
            min_persistence(run.options())
        ),
        None => why_no_holes(run, input, input.groups()[groups[0]].clone())?,
    };
    let others = match &groups[1..] {
        [] => String::new(),
        others => format!(
            ". There are none in {} either ({})",
            counted(others.len(), "other group"),
            listed(others.iter().map(|&group| input.group_key(group)))
        ),
    };
    run.notice(&format!("{subject} has no holes: {reason}{others}"));
    Ok(())
}

fn why_no_holes(run: &Run, input: &Input, rows: Range<usize>) -> Result<String> {
    let points = counted(rows.len(), "point");
    if rows.len() < 4 {
        return Ok(format!("it has {points}, and a hole takes at least 4"));
    }
    let cosine = metric(run.options()) == Some(Metric::Cosine);
    let width = input.width(rows.start);
    Ok(if run.options().given(&MAX_DISTANCE) {
        "none is born within max_distance; raise or remove that".to_owned()
    } else if width == Some(1) {
        "its vectors have one element, and a line has no holes".to_owned()
    } else if cosine && width == Some(2) {
        "cosine distance sees only the directions of its 2-d vectors; for positions in a plane, \
         use metric => 'euclidean'"
            .to_owned()
    } else if cosine && point_one_way(run, input, rows.clone())? {
        "its vectors point nearly the same way, which leaves cosine distance little to see; \
         centre them on the origin, or use metric => 'euclidean'"
            .to_owned()
    } else if rows.len() < FEW_ROWS {
        format!(
            "{points} are often too few to surround one, so this does not show that nothing is \
             missing; use more or finer points"
        )
    } else {
        format!("every loop among its {points} is filled in at the distance at which it closes")
    })
}

/// Whether the first vectors of `rows` lie in a narrow cone.
fn point_one_way(run: &Run, input: &Input, rows: Range<usize>) -> Result<bool> {
    let rows = rows.start..rows.end.min(rows.start + INSPECTED);
    let vectors = input.matrix(rows, run.control())?;
    let mut sum = Array1::<f64>::zeros(vectors.ncols());
    for vector in vectors.rows() {
        sum.scaled_add(vector.dot(&vector).sqrt().recip(), &vector);
    }
    Ok(sum.dot(&sum).sqrt() > 0.95 * vectors.nrows() as f64)
}

/// Says why no sample shortened any of `holes`.
pub(crate) fn no_mixup(study: &Study, holes: &[Hole]) -> String {
    let size = study.samples.largest();
    let width = study.base.width(0).unwrap_or(0);
    let reason = if size == 0 {
        "added has no rows; check its filter".to_owned()
    } else if width >= MANY_DIMENSIONS {
        format!(
            "in {width} dimensions, centroids such as topics lie closer to each other than to any \
             document; use a reduced space, or documents on both sides"
        )
    } else if size < study.base.len() {
        format!(
            "with no more than {} added at a time, none fell into a hole; add more rows at once",
            counted(size, "row")
        )
    } else {
        format!(
            "the added rows lie away from the {} of base; check that both come from the same \
             model and projection",
            counted(holes.len(), "hole")
        )
    };
    format!("every mixup is 0. The likely reason: {reason}")
}
