//! What a table function declares. Planning, checks and the manual all follow from it.

use datafusion::common::Result;

use super::{OptionSpec, Options, Run};
use crate::input::{Input, Shape};

/// A table function.
#[derive(Debug)]
pub(crate) struct Function {
    pub name: &'static str,
    /// What it does, in one line.
    pub summary: &'static str,
    /// The rest of its manual, in paragraphs.
    pub description: &'static str,
    /// A query that needs no table. The manual shows it with its result.
    pub example: &'static str,
    /// Its relation arguments, the optional ones last.
    pub relations: &'static [Relation],
    pub options: &'static [&'static OptionSpec],
    pub columns: &'static [Column],
    /// What the user can do when it needs too much memory, other than raise the limit.
    pub to_save_memory: &'static str,
    /// Refuses options that do not go together, given the number of relations in the call.
    pub check: fn(&Options, usize) -> Result<()>,
    /// Computes the result from one input per relation, and emits it through the [`Run`].
    pub body: fn(&Run, &[Input]) -> Result<()>,
}

/// A relation argument.
#[derive(Debug)]
pub(crate) struct Relation {
    pub name: &'static str,
    pub doc: &'static str,
    pub optional: bool,
    /// Whether `group_by` names a column of this relation.
    pub grouped: bool,
    /// What its rows are under the given options.
    pub shape: fn(&Options) -> Shape,
}

/// A column of the result.
#[derive(Debug)]
pub(crate) struct Column {
    pub name: &'static str,
    pub kind: ColumnType,
    pub doc: &'static str,
    /// The option without which the column is absent.
    pub only_with: Option<&'static OptionSpec>,
}

impl Column {
    /// A column that is always there.
    pub const fn new(name: &'static str, kind: ColumnType, doc: &'static str) -> Self {
        Self {
            name,
            kind,
            doc,
            only_with: None,
        }
    }

    /// The same column, present only in a call that gives `option`.
    pub const fn only_with(mut self, option: &'static OptionSpec) -> Self {
        self.only_with = Some(option);
        self
    }
}

/// The type of a result column. Where an optional relation is left out, its ids have the type of
/// the first relation's.
#[derive(Debug, Clone, Copy)]
pub(crate) enum ColumnType {
    /// Int64.
    Integer,
    /// Float64.
    Number,
    /// Utf8.
    Text,
    /// An id of the relation at this position.
    Id(usize),
    /// A list of ids of the relation at this position.
    Ids(usize),
    /// The column that `group_by` names, under its own name.
    Group,
}

impl Function {
    /// The call with its relations, as the manual and messages show it.
    pub fn signature(&self) -> String {
        let mut arguments = String::new();
        for (position, relation) in self.relations.iter().enumerate() {
            let name = relation.name;
            arguments += &match (position, relation.optional) {
                (0, _) => name.to_owned(),
                (_, false) => format!(", {name}"),
                (_, true) => format!(" [, {name}]"),
            };
        }
        format!("{}({arguments} [, option => value ...])", self.name)
    }

    pub fn option_names(&self) -> Vec<&'static str> {
        self.options.iter().map(|option| option.name).collect()
    }
}
