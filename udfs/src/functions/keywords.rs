//! `keywords`: the words and phrases that set each group of texts apart.

use datafusion::common::Result;
use lacuna::text::keywords;

use super::shared::columns::{GROUP, integers, numbers, texts};
use crate::input::{Input, Shape};
use crate::operator::{
    Column, ColumnType, Function, Kind, OptionSpec, Relation, Run, TEXT, Value, engine_error,
};
use crate::wording::listed;

static GROUP_BY: OptionSpec = OptionSpec {
    name: "group_by",
    kind: Kind::Column,
    default: None,
    doc: "The column whose values, NULL included, are the groups. Without it there is one group.",
};

static K: OptionSpec = OptionSpec {
    name: "k",
    kind: Kind::Integer(1, i64::MAX),
    default: Some(Value::Integer(10)),
    doc: "The most terms that a group gets.",
};

pub(super) static FUNCTION: Function = Function {
    name: "keywords",
    summary: "Finds the words and phrases that set each group of texts apart.",
    description: "\
        The score is class TF-IDF: a term ranks high if it is common in its group and rare in the \
        others. A term is a word or a phrase of up to three, and must be in two of its group's \
        texts if the group has several. Only texts are needed, so it labels topics from any kind of \
        vector.",
    example: "\
WITH docs(id, field, abstract) AS (
  VALUES (1, 'sea', 'A study of coral'), (2, 'sea', 'Coral and its decline'),
         (3, 'sky', 'A study of comets'), (4, 'sky', 'Comets and their orbits'))
SELECT field, rank, term FROM keywords(docs, group_by => 'field', k => 1);",
    relations: &[Relation::new(
        "docs",
        |_| Shape::Texts,
        "`id`, `abstract` and the `group_by` column.",
    )
    .grouped()],
    options: &[&GROUP_BY, &K, &TEXT],
    columns: &[
        GROUP,
        Column::new("rank", ColumnType::Integer, "1 for the group's best term."),
        Column::new("term", ColumnType::Text, "A word or a phrase."),
        Column::new(
            "score",
            ColumnType::Number,
            "Higher is more typical of the group.",
        ),
    ],
    to_save_memory: "use fewer texts",
    check: |_, _| Ok(()),
    body,
};

struct Row<'a> {
    group: usize,
    rank: usize,
    term: &'a str,
    score: f64,
}

fn body(run: &Run, inputs: &[Input]) -> Result<()> {
    let (docs, k) = (&inputs[0], run.options().count(&K).unwrap_or_default());
    let found = run.step("counting terms", |control| {
        let texts = docs.texts();
        let groups = docs.groups().iter().map(|it| texts[it.clone()].to_vec());
        keywords(&groups.collect::<Vec<_>>(), k, control).map_err(engine_error)
    })?;
    let bare: Vec<_> = (0..found.len())
        .filter(|&it| found[it].is_empty())
        .collect();
    if !bare.is_empty() {
        let groups = listed(bare.iter().map(|&group| docs.describe_group(group)));
        run.notice(&format!("there is no keyword in {groups}"));
    }
    let mut rows = Vec::new();
    for (group, terms) in found.iter().enumerate() {
        rows.extend((1..).zip(terms).map(|(rank, (term, score))| Row {
            group,
            rank,
            term,
            score: *score,
        }));
    }
    run.emit(&rows, |rows| {
        Ok(vec![
            docs.group_column(rows.iter().map(|row| Some(row.group)))?,
            integers(rows, |row| row.rank),
            texts(rows, |row| Some(row.term)),
            numbers(rows, |row| row.score),
        ])
    })
}
