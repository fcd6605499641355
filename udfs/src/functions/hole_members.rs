//! `hole_members`: the rows around each hole, and the added rows that fill it.

use std::sync::Arc;

use datafusion::arrow::array::StringArray;
use datafusion::common::{HashMap, Result, plan_err};
use lacuna::topology::{Barcode, Landscape};
use rayon::prelude::*;

use super::shared::columns::{GROUP, HOLE_ID, integers, numbers};
use super::shared::diagnosis;
use super::shared::metric::{self, METRIC_OR_PRECOMPUTED, metric, min_persistence};
use super::shared::samples::{self, SAMPLE_FRACTION, SAMPLE_SIZE, SAMPLES};
use super::shared::study::{self, Study};
use crate::input::{Input, Shape};
use crate::operator::{
    Column, ColumnType, Function, GROUP_BY, Options, Relation, Run, engine_error,
};

pub(super) static FUNCTION: Function = Function {
    name: "hole_members",
    summary: "Lists the rows around each hole, and the added rows that fill it.",
    description: "\
        A hole's boundary is a short loop through rows of `base` that closes at the hole's birth \
        and is filled in at its death. Rarely it takes more than one loop.\n\n\
        A filler is a row of `added` that shortens the hole on its own, or that stands in the \
        triangle that fills it in some sample. The samples are those that `mixup` draws with the \
        same options. Columns that do not apply to a row's role are NULL.",
    example: "\
WITH square(id, embedding) AS (
       VALUES (1, [0, 0]), (2, [4, 0]), (3, [4, 4]), (4, [0, 4])),
     papers(id, embedding) AS (
       VALUES ('far', [9, 9]), ('centre', [2, 2]))
SELECT * FROM hole_members(square, papers, metric => 'euclidean');",
    relations: &[
        Relation::new(
            "base",
            metric::shape,
            "`id` and `embedding`; or, for precomputed distances, `source`, `target` and \
                  `distance`.",
        ),
        Relation::new(
            "added",
            |_| Shape::Points,
            "`id` and `embedding` of the points to add, and the `group_by` column. Without \
                  it, only boundaries are listed.",
        )
        .optional()
        .grouped(),
    ],
    options: &study::options(&METRIC_OR_PRECOMPUTED),
    columns: &[
        HOLE_ID,
        Column::new("role", ColumnType::Text, "`'boundary'` or `'filler'`."),
        Column::new(
            "loop",
            ColumnType::Integer,
            "The number of a boundary's loop, from 1.",
        ),
        Column::new(
            "step",
            ColumnType::Integer,
            "The row's place on a walk around the loop, from 1.",
        ),
        Column::new("base_id", ColumnType::Id(0), "The row on the boundary."),
        Column::new("added_id", ColumnType::Id(1), "The filler."),
        GROUP,
        Column::new(
            "hits",
            ColumnType::Integer,
            "In how many samples the filler stands in the filling triangle.",
        ),
        Column::new(
            "solo_mixup",
            ColumnType::Number,
            "The mixup that the filler causes alone, whether or not it was sampled.",
        ),
    ],
    to_save_memory: "use fewer rows, smaller samples or a higher min_persistence",
    check,
    body,
};

fn check(options: &Options, relations: usize) -> Result<()> {
    if relations == 1 {
        let about_added = [&GROUP_BY, &SAMPLES, &SAMPLE_SIZE, &SAMPLE_FRACTION];
        if let Some(option) = about_added.iter().find(|it| options.given(it)) {
            let name = option.name;
            return plan_err!("{name} applies to added rows; give a second relation, or remove it");
        }
    } else if metric(options).is_none() {
        return plan_err!(
            "rows cannot be added to precomputed distances; leave out the second relation to get \
             the boundaries"
        );
    }
    metric::check_needs_vectors(options, &[])?;
    samples::check(options)
}

/// A result row.
#[derive(Clone, Copy)]
struct Member {
    hole: u32,
    role: Role,
    /// Of `base` or `added`, as the role has it.
    row: u32,
}

#[derive(Clone, Copy)]
enum Role {
    Boundary { r#loop: u32, step: u32 },
    Filler { hits: u32, solo_mixup: f64 },
}

impl Member {
    /// The loop and the step of a row on a boundary.
    fn place(&self) -> Option<(usize, usize)> {
        match self.role {
            Role::Boundary { r#loop, step } => Some((r#loop as usize, step as usize)),
            Role::Filler { .. } => None,
        }
    }

    /// The hits and the solo mixup of a filler.
    fn effect(&self) -> Option<(usize, f64)> {
        match self.role {
            Role::Boundary { .. } => None,
            Role::Filler { hits, solo_mixup } => Some((hits as usize, solo_mixup)),
        }
    }
}

fn body(run: &Run, inputs: &[Input]) -> Result<()> {
    let (base, added) = (&inputs[0], inputs.get(1));
    let mut members = match added {
        None => boundaries_alone(run, base)?,
        Some(added) => {
            let study = Study::new(run, base, added)?;
            let Some(landscape) = study.landscape()? else {
                return Ok(());
            };
            let mut members = fillers(run, &study, &landscape)?;
            members.extend(boundaries(
                run,
                landscape.barcode(),
                landscape.holes().len(),
            )?);
            members
        }
    };
    let memory = run.control().reserve(size_of_val(&members[..]));
    let _memory = memory.map_err(engine_error)?;
    members.par_sort_unstable_by_key(|it| (it.hole, it.effect().is_some(), it.place(), it.row));

    // Without added rows their columns are NULL, in the type of the base's ids.
    let added = added.unwrap_or(base);
    run.emit(&members, |rows| {
        let on_boundary = |it: &Member| it.place().map(|_| it.row as usize);
        let filler = |it: &Member| it.effect().map(|_| it.row as usize);
        let roles = (rows.iter()).map(|it| it.place().map_or("filler", |_| "boundary"));
        Ok(vec![
            integers(rows, |it| it.hole as usize + 1),
            Some(Arc::new(StringArray::from_iter_values(roles))),
            integers(rows, |it| it.place().map(|(r#loop, _)| r#loop)),
            integers(rows, |it| it.place().map(|(_, step)| step)),
            Some(base.ids(rows.iter().map(on_boundary))?),
            Some(added.ids(rows.iter().map(filler))?),
            added.group_column(rows.iter().map(|it| Some(added.group_of(filler(it)?))))?,
            integers(rows, |it| it.effect().map(|(hits, _)| hits)),
            numbers(rows, |it| it.effect().map(|(_, solo_mixup)| solo_mixup)),
        ])
    })
}

fn boundaries_alone(run: &Run, base: &Input) -> Result<Vec<Member>> {
    let options = run.options();
    let space = run.step("reading", |control| base.space(0, metric(options), control))?;
    let barcode = run.step("finding holes", |control| {
        Barcode::new(space.view(), f64::INFINITY, control).map_err(engine_error)
    })?;
    let (holes, least) = (barcode.holes(), min_persistence(options));
    let count = barcode.count_above(least);
    if count == 0 {
        diagnosis::no_holes(run, base, &[0], holes.first().map(|it| it.persistence()))?;
    }
    boundaries(run, &barcode, count)
}

/// The boundaries of the first `count` holes.
fn boundaries(run: &Run, barcode: &Barcode, count: usize) -> Result<Vec<Member>> {
    let boundaries = run.step("tracing boundaries", |control| {
        barcode.boundaries(count, control).map_err(engine_error)
    })?;
    let mut members = Vec::new();
    for (hole, loops) in (0..).zip(boundaries) {
        for (r#loop, rows) in (1..).zip(loops) {
            members.extend((1..).zip(rows).map(|(step, row)| Member {
                hole,
                role: Role::Boundary { r#loop, step },
                row,
            }));
        }
    }
    Ok(members)
}

fn fillers(run: &Run, study: &Study, landscape: &Landscape) -> Result<Vec<Member>> {
    let mut hits: HashMap<(u32, u32), u32> = HashMap::new();
    let mut memory = run.control().reserve(0).map_err(engine_error)?;
    study.add_samples(landscape, |_, samples| {
        for (hole, mixup) in samples.iter().flat_map(|mixups| (0..).zip(mixups)) {
            for &row in &mixup.added_rows {
                *hits.entry((hole, row)).or_default() += 1;
            }
        }
        memory.resize(hits.allocation_size()).map_err(engine_error)
    })?;
    let solos = run.step("adding rows one by one", |control| {
        (landscape.solo_mixups(&study.added_points, control)).map_err(engine_error)
    })?;

    let filler = |hole, row, hits, solo_mixup| Member {
        hole,
        role: Role::Filler { hits, solo_mixup },
        row,
    };
    let takes_part = |row: u32| study.samples.includes(study.added.group_of(row as usize));
    let mut members = Vec::new();
    for solo in solos.into_iter().filter(|it| takes_part(it.added_row)) {
        let hits = hits.remove(&(solo.hole, solo.added_row)).unwrap_or(0);
        members.push(filler(solo.hole, solo.added_row, hits, solo.mixup));
    }
    members.extend((hits.into_iter()).map(|((hole, row), hits)| filler(hole, row, hits, 0.0)));
    Ok(members)
}
