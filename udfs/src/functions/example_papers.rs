//! `example_papers`: a made-up corpus to try the functions on.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int32Array, Int64Array, ListArray};
use datafusion::arrow::datatypes::Int64Type;
use datafusion::common::Result;
use lacuna::text::{ExamplePaper, example_papers};

use super::shared::columns::{text_lists, texts};
use crate::input::Input;
use crate::operator::ColumnType::{Integer, Integers, SmallInteger, Text, Texts};
use crate::operator::{Column, Function, OptionSpec, Run};

static SEED: OptionSpec = OptionSpec::seed("Gives another corpus of the same design.");

pub(super) static FUNCTION: Function = Function {
    name: "example_papers",
    summary: "Generates a corpus of made-up papers to try the functions on.",
    description: "\
        No paper, author or venue is real. The subjects form a ring, whose hole is filled from \
        2023 on.",
    example: "SELECT count(*) AS papers, min(year) AS first, max(year) AS last FROM example_papers();",
    relations: &[],
    options: &[&SEED],
    columns: &[
        Column::new("id", Integer, "The paper's number."),
        Column::new("doi", Text, "NULL."),
        Column::new("title", Text, "Its title."),
        Column::new("abstract", Text, "Its abstract; NULL for a few papers."),
        Column::new("year", SmallInteger, "The year of publication."),
        Column::new("venue", Text, "Where it appeared."),
        Column::new("authors", Texts, "Their names."),
        Column::new("affiliations", Texts, "The authors' departments."),
        Column::new(
            "categories",
            Texts,
            "Its subject, or `bridging` for a paper that fills the gap.",
        ),
        Column::new("keywords", Texts, "The authors' keywords."),
        Column::new("citations", Integer, "How often it is cited."),
        Column::new("reference_ids", Integers, "The papers that it cites."),
        Column::new("source_file", Text, "NULL."),
    ],
    to_save_memory: "run fewer queries at once",
    check: |_, _| Ok(()),
    body,
};

fn body(run: &Run, _: &[Input]) -> Result<()> {
    let papers = example_papers(run.options().seed(&SEED));
    run.emit(&papers, |papers| {
        let integers = |value: fn(&ExamplePaper) -> i64| -> ArrayRef {
            Arc::new(Int64Array::from_iter_values(papers.iter().map(value)))
        };
        let lists = |list: fn(&ExamplePaper) -> &Vec<String>| {
            Some(text_lists(papers.iter().map(list).map(Some)))
        };
        let years = Int32Array::from_iter_values(papers.iter().map(|it| it.year));
        let references = (papers.iter()).map(|it| Some(it.reference_ids.iter().copied().map(Some)));
        let references = ListArray::from_iter_primitive::<Int64Type, _, _>(references);
        let absent = texts(papers, |_| None::<&str>);
        Ok(vec![
            Some(integers(|it| it.id)),
            absent.clone(),
            texts(papers, |it| Some(&it.title)),
            texts(papers, |it| it.abstract_text.as_ref()),
            Some(Arc::new(years)),
            texts(papers, |it| Some(&it.venue)),
            lists(|it| &it.authors),
            lists(|it| &it.affiliations),
            lists(|it| &it.categories),
            lists(|it| &it.keywords),
            Some(integers(|it| it.citations)),
            Some(Arc::new(references)),
            absent,
        ])
    })
}
