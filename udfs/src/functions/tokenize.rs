//! `tokenize`: a scalar function that splits a text into words.

use datafusion::arrow::array::AsArray;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use lacuna::text::tokenize;

use super::PlainFunction;
use super::shared::columns::text_lists;
use crate::input::{decoded, is_text};
use crate::reference::Page;

const NAME: &str = "tokenize";
const SIGNATURE: &str = "tokenize(text)";

pub(super) const FUNCTION: PlainFunction = PlainFunction {
    register: |context| {
        let signature = Signature::user_defined(Volatility::Immutable);
        context.register_udf(ScalarUDF::new_from_impl(Tokenize { signature }));
        Ok(())
    },
    page,
};

fn page() -> Page {
    Page {
        name: NAME,
        signature: SIGNATURE.to_owned(),
        summary: "Splits a text into the words that doc2vec and keywords see.",
        description: "\
            A scalar function. Words are in lower case and without accents. Nothing is stemmed, \
            and stop words stay.",
        arguments: vec![("text", "Any string.".into())],
        options: &[],
        columns: vec![["words", "VARCHAR[]", "In their order; NULL for NULL."].map(str::to_owned)],
        example: "SELECT tokenize('The <i>p53</i> gene in naïve T-cells (p<0.05)') AS words;",
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Tokenize {
    signature: Signature,
}

impl ScalarUDFImpl for Tokenize {
    fn name(&self) -> &str {
        NAME
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        match types {
            [text] if is_text(decoded(text)) => Ok(types.to_vec()),
            [other] => plan_err!("the argument is {other}, not a text; cast it to VARCHAR"),
            _ => plan_err!("write {SIGNATURE}"),
        }
    }

    fn return_type(&self, _types: &[DataType]) -> Result<DataType> {
        Ok(DataType::new_list(DataType::Utf8, true))
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let texts = args.args[0].to_array(args.number_rows)?;
        let texts = cast(&texts, &DataType::Utf8View)?;
        let words = texts.as_string_view().iter().map(|it| it.map(tokenize));
        Ok(ColumnarValue::Array(text_lists(words)))
    }
}
