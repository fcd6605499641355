//! `permutation_test`: an aggregate that tests whether two labels differ in their mean value.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, Float64Array, StructArray, new_empty_array,
};
use datafusion::arrow::compute::{and, concat, filter, is_not_null};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Fields, Float64Type};
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::common::{Result, ScalarValue, exec_datafusion_err, exec_err, plan_err};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::{AggregateOrderSensitivity, format_state_name};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Signature, Volatility, lit,
};
use datafusion::physical_expr::expressions::Literal;
use datafusion::sql::sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments};
use lacuna::stats::{TestError, permutation_test};

use super::PlainFunction;
use crate::input::{Ranks, decoded, pick};
use crate::operator::{Kind, OptionSpec, Options, Value, named};
use crate::reference::Page;
use crate::wording::{counted, listed, literal};

const NAME: &str = "permutation_test";
const SIGNATURE: &str = "permutation_test(value, label [, permutations [, seed]])";

static PERMUTATIONS: OptionSpec = OptionSpec {
    name: "permutations",
    kind: Kind::Integer(1, 10_000_000),
    default: Some(Value::Integer(10_000)),
    doc: "How many random splits to draw. Its product with the rows of the rarer label may be at \
          most a billion.",
};

static SEED: OptionSpec = OptionSpec::seed("Chooses the random splits.");

/// The arguments after the value and the label.
static OPTIONS: [&OptionSpec; 2] = [&PERMUTATIONS, &SEED];

/// The fields of the result: two labels, and then numbers.
const FIELDS: [(&str, &str); 6] = [
    ("label_a", "The label that sorts first."),
    ("label_b", "The other label."),
    ("mean_a", "The mean value of `label_a`."),
    ("mean_b", "The mean value of `label_b`."),
    ("difference", "`mean_a - mean_b`."),
    (
        "p_value",
        "The share of splits whose means differ at least as much, in either direction.",
    ),
];

pub(super) const FUNCTION: PlainFunction = PlainFunction {
    register: |context| function().map(|it| context.register_udaf(it)),
    page,
};

fn page() -> Page {
    let field = |(position, (name, doc)): (usize, (&str, &str))| {
        let kind = if position < 2 { "as `label`" } else { "DOUBLE" };
        [name, kind, doc].map(str::to_owned)
    };
    Page {
        name: NAME,
        signature: SIGNATURE.to_owned(),
        summary: "Tests whether two labels differ in their mean value.",
        description: "\
            An aggregate that returns a struct. It splits the values between the two labels in \
            every possible way if there are at most 200,000 ways, or at most `permutations`, and \
            otherwise at random. The observed split counts, as do those that tie with it within \
            rounding, so three values against three never give less than 0.1.\n\n\
            The values must be independent, as the totals of disjoint samples are. With \
            overlapping samples, the p-value is far too small. A row whose value or label is NULL \
            takes no part, and with no rows the result is NULL.",
        arguments: vec![
            ("value", "A finite number.".into()),
            (
                "label",
                "Any column with exactly two distinct values.".into(),
            ),
        ],
        options: &OPTIONS,
        columns: FIELDS.into_iter().enumerate().map(field).collect(),
        example: "\
WITH totals(era, total) AS (
  VALUES ('before', 1), ('before', 2), ('before', 3), ('after', 7), ('after', 8), ('after', 9))
SELECT test.label_a AS era, test.difference AS lead, test.p_value AS p
FROM (SELECT permutation_test(total, era) AS test FROM totals);",
    }
}

fn function() -> Result<AggregateUDF> {
    let names = vec!["value", "label", PERMUTATIONS.name, SEED.name];
    let signature = Signature::user_defined(Volatility::Immutable).with_parameter_names(names)?;
    Ok(AggregateUDF::new_from_impl(PermutationTest { signature }))
}

/// Adds `permutations => NULL` to a call that names the seed alone. DataFusion lets a call leave out
/// only its last arguments, and asks no planner before it refuses.
pub(crate) fn fill_in(call: &mut ast::Function) {
    let is = |ident: &ast::Ident, name| ident.value.eq_ignore_ascii_case(name);
    let names = |arguments: &[FunctionArg], option: &OptionSpec| {
        let is_option =
            |it: &_| matches!(it, FunctionArg::Named { name, .. } if is(name, option.name));
        arguments.iter().any(is_option)
    };
    if let [part] = call.name.0.as_slice()
        && part.as_ident().is_some_and(|name| is(name, NAME))
        && let FunctionArguments::List(list) = &mut call.args
        && list.args.len() == 3
        && names(&list.args, &SEED)
        && !names(&list.args, &PERMUTATIONS)
    {
        list.args.push(FunctionArg::Named {
            name: PERMUTATIONS.name.into(),
            arg: FunctionArgExpr::Expr(ast::Expr::value(ast::Value::Null)),
            operator: ast::FunctionArgOperator::RightArrow,
        });
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct PermutationTest {
    signature: Signature,
}

fn result_fields(label: &DataType) -> Fields {
    let field = |(position, (name, _)): (usize, (&str, &str))| {
        let data_type = if position < 2 {
            label
        } else {
            &DataType::Float64
        };
        Field::new(name, data_type.clone(), true)
    };
    FIELDS.into_iter().enumerate().map(field).collect()
}

impl AggregateUDFImpl for PermutationTest {
    fn name(&self) -> &str {
        NAME
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        let ([value, label, options @ ..], 2..=4) = (types, types.len()) else {
            return plan_err!("write {SIGNATURE}");
        };
        if !(decoded(value).is_numeric() || value.is_null()) {
            return plan_err!("the value is {value}, not a number; write {SIGNATURE}");
        }
        Ok([&[DataType::Float64, decoded(label).clone()], options].concat())
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok(DataType::Struct(result_fields(&types[1])))
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let list = |(name, input): (&str, &FieldRef)| {
            let list = DataType::new_list(input.data_type().clone(), true);
            Arc::new(Field::new(format_state_name(args.name, name), list, true))
        };
        let names = ["values", "labels"].into_iter();
        Ok(names.zip(args.input_fields).map(list).collect())
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        if args.is_distinct {
            return plan_err!("{NAME}: equal values are separate observations; remove DISTINCT");
        }
        let mut constants = Vec::new();
        for (option, expr) in OPTIONS.into_iter().zip(&args.exprs[2..]) {
            let Some(constant) = expr.downcast_ref::<Literal>() else {
                return plan_err!("{NAME}: {} must be a constant or a $parameter", option.name);
            };
            constants.push((option, lit(constant.value().clone())));
        }
        let options = Options::new(&constants).map_err(|error| named(NAME, error))?;
        Ok(Box::new(Observations {
            permutations: options.count(&PERMUTATIONS).unwrap_or_default(),
            seed: options.seed(&SEED),
            values: Vec::new(),
            labels: vec![new_empty_array(args.expr_fields[1].data_type())],
            label_bytes: 0,
        }))
    }
}

/// The rows seen so far.
#[derive(Debug)]
struct Observations {
    permutations: usize,
    seed: u64,
    values: Vec<f64>,
    /// In pieces, of which there is always one.
    labels: Vec<ArrayRef>,
    label_bytes: usize,
}

impl Observations {
    fn labels(&self) -> Result<ArrayRef> {
        let pieces: Vec<&dyn Array> = self.labels.iter().map(AsRef::as_ref).collect();
        Ok(concat(&pieces)?)
    }

    fn test(&self) -> Result<ScalarValue> {
        let Ranks { distinct, of_row } = Ranks::new(&self.labels()?)?;
        let fields = result_fields(distinct.data_type());
        if distinct.is_empty() {
            return ScalarValue::try_new_null(&DataType::Struct(fields));
        }
        if distinct.len() != 2 {
            return exec_err!(
                "found {} ({}), and the test compares exactly two; choose two with WHERE or CASE",
                counted(distinct.len(), "label"),
                listed((0..distinct.len()).map(|label| literal(&distinct, label)))
            );
        }
        let mut sides = [Vec::new(), Vec::new()];
        for (&value, label) in self.values.iter().zip(of_row) {
            sides[label as usize].push(value);
        }
        let test = permutation_test(&sides[0], &sides[1], self.permutations, self.seed);
        let test = test.map_err(|error| match error {
            TestError::NotFinite => {
                let first_is_sound = sides[0].iter().all(|value| value.is_finite());
                let label = literal(&distinct, usize::from(first_is_sound));
                exec_datafusion_err!("{error} under the label {label}; leave such rows out")
            }
            TestError::TooManyPermutations { .. } => exec_datafusion_err!("{error}; ask for fewer"),
            TestError::EmptySide => exec_datafusion_err!("{error}"),
        })?;

        let mut columns = vec![distinct.slice(0, 1), distinct.slice(1, 1)];
        let difference = test.mean_a - test.mean_b;
        for number in [test.mean_a, test.mean_b, difference, test.p_value] {
            columns.push(Arc::new(Float64Array::from(vec![number])));
        }
        let result = StructArray::try_new(fields, columns, None)?;
        Ok(ScalarValue::Struct(Arc::new(result)))
    }
}

impl Accumulator for Observations {
    fn update_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let present = and(&is_not_null(&columns[0])?, &is_not_null(&columns[1])?)?;
        let values = filter(&columns[0], &present)?;
        self.values
            .extend(values.as_primitive::<Float64Type>().values());
        // A slice of a shared batch would keep all of it alive, and be counted as all of it.
        let labels = compact(&filter(&columns[1], &present)?)?;
        self.label_bytes += labels.get_array_memory_size();
        self.labels.push(labels);
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        let (values, labels) = (states[0].as_list::<i32>(), states[1].as_list::<i32>());
        let states = values.iter().zip(labels.iter());
        (states.filter_map(|(values, labels)| Some([values?, labels?])))
            .try_for_each(|columns| self.update_batch(&columns))
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let values: ArrayRef = Arc::new(Float64Array::from(self.values.clone()));
        let list = |column| SingleRowListArrayBuilder::new(column).build_list_scalar();
        Ok(vec![list(values), list(self.labels()?)])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.test().map_err(|error| named(NAME, error))
    }

    fn size(&self) -> usize {
        size_of_val(self) + self.values.capacity() * size_of::<f64>() + self.label_bytes
    }
}

/// A copy that shares no memory with `array`.
fn compact(array: &dyn Array) -> Result<ArrayRef> {
    pick(array, &(0..array.len() as u32).collect())
}
