//! A call of a table function as a node of the logical plan.
//!
//! The relations are the node's children and the options its expressions, so DataFusion optimises
//! the former and binds parameters in both. Everything else is derived from those two whenever
//! they change.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::{DFSchema, DFSchemaRef, Result, plan_err};
use datafusion::logical_expr::{Expr, LogicalPlan, UserDefinedLogicalNodeCore};

use super::{ColumnType, Function, GROUP_BY, OptionSpec, Options, named};
use crate::input::Layout;

/// A function with its options, and where its inputs keep their columns.
#[derive(Debug)]
pub(super) struct Binding {
    pub function: &'static Function,
    pub options: Options,
    /// One for each relation of the call.
    pub layouts: Vec<Layout>,
    pub schema: DFSchemaRef,
}

impl Binding {
    fn new(function: &'static Function, inputs: &[LogicalPlan], options: Options) -> Result<Self> {
        if options.are_bound() {
            (function.check)(&options, inputs.len())?;
        }
        if options.planned_with(&GROUP_BY) && !options.given(&GROUP_BY) {
            return plan_err!(
                "group_by names a column of the result, so it cannot wait for a parameter's \
                 value; write the column's name in the query"
            );
        }
        let layouts = (function.relations.iter().zip(inputs))
            .map(|(relation, input)| Layout::new(relation, input.schema().as_arrow(), &options))
            .collect::<Result<Vec<_>>>()?;
        let schema = result_schema(function, &options, &layouts)?;
        Ok(Self {
            function,
            options,
            layouts,
            schema: Arc::new(DFSchema::try_from(schema)?),
        })
    }
}

fn result_schema(function: &Function, options: &Options, layouts: &[Layout]) -> Result<Schema> {
    let id_type = |relation: usize| layouts.get(relation).unwrap_or(&layouts[0]).id_type.clone();
    let group = layouts.iter().find_map(|layout| layout.group.as_ref());
    let mut fields = Vec::new();
    for column in function.columns {
        if column.only_with.is_some_and(|it| !options.planned_with(it)) {
            continue;
        }
        let (name, data_type) = match (column.kind, group) {
            (ColumnType::Integer, _) => (column.name, DataType::Int64),
            (ColumnType::Number, _) => (column.name, DataType::Float64),
            (ColumnType::Text, _) => (column.name, DataType::Utf8),
            (ColumnType::Id(of), _) => (column.name, id_type(of)),
            (ColumnType::Ids(of), _) => (column.name, DataType::new_list(id_type(of), true)),
            (ColumnType::Group, Some(group)) => (group.name.as_str(), group.data_type.clone()),
            (ColumnType::Group, None) => continue,
        };
        if fields.iter().any(|field: &Field| field.name() == name) {
            return plan_err!(
                "the result has a column {name} of its own; give the group_by column another \
                 name with AS in a subquery"
            );
        }
        fields.push(Field::new(name, data_type, true));
    }
    Ok(Schema::new(fields))
}

impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let relations: Vec<_> = self.layouts.iter().map(|it| it.relation).collect();
        let (name, options) = (self.function.name, &self.options);
        write!(f, "{name}({}{options})", relations.join(", "))
    }
}

/// The logical node.
pub(super) struct Call {
    inputs: Vec<LogicalPlan>,
    arguments: Vec<(&'static OptionSpec, Expr)>,
    pub binding: Arc<Binding>,
}

impl Call {
    pub fn new(
        function: &'static Function,
        inputs: Vec<LogicalPlan>,
        arguments: Vec<(&'static OptionSpec, Expr)>,
    ) -> Result<Self> {
        let binding = Options::new(&arguments)
            .and_then(|options| Binding::new(function, &inputs, options))
            .map_err(|error| named(function.name, error))?;
        Ok(Self {
            inputs,
            arguments,
            binding: Arc::new(binding),
        })
    }

    /// What tells one call from another.
    fn identity(&self) -> (&str, &[LogicalPlan], Vec<(&str, &Expr)>) {
        let arguments = self.arguments.iter().map(|(it, expr)| (it.name, expr));
        let name = self.binding.function.name;
        (name, &self.inputs, arguments.collect())
    }
}

impl UserDefinedLogicalNodeCore for Call {
    fn name(&self) -> &str {
        "Lacuna"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        self.inputs.iter().collect()
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.binding.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        self.arguments.iter().map(|(_, it)| it.clone()).collect()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Lacuna: {}", self.binding)
    }

    fn with_exprs_and_inputs(&self, exprs: Vec<Expr>, inputs: Vec<LogicalPlan>) -> Result<Self> {
        let options = self.arguments.iter().map(|(option, _)| *option);
        Self::new(self.binding.function, inputs, options.zip(exprs).collect())
    }

    fn necessary_children_exprs(&self, _output_columns: &[usize]) -> Option<Vec<Vec<usize>>> {
        // A parameter may yet name a column.
        let Binding {
            options, layouts, ..
        } = &*self.binding;
        let columns = || layouts.iter().map(Layout::columns).collect();
        options.are_bound().then(columns)
    }
}

/// DataFusion prints this when a host's planner lacks the extension planner, so it names the cure.
impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let binding = &self.binding;
        write!(
            f,
            "{binding}, planned by lacuna_udfs::LacunaExtensionPlanner"
        )
    }
}

impl PartialEq for Call {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Call {}

impl PartialOrd for Call {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.identity().partial_cmp(&other.identity())
    }
}

impl Hash for Call {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}
