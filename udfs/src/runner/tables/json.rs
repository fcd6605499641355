//! Reads JSON files through once for their schema. DataFusion would look at a sample, and so drop a
//! field that comes late and cut the fraction off a late float; nor can it sample indented JSON.

use std::io::{self, BufReader, Read};
use std::path::Path;

use datafusion::arrow::datatypes::Schema;
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::json::reader::infer_json_schema_from_iterator;
use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion_datasource_json::utils::JsonArrayToNdjsonReader;
use serde_json::{Deserializer, Value};

use super::files::Files;
use crate::runner::error;
use crate::runner::output::NAMED_FLOATS;

const FORM: &str = "it must hold an array of objects or one object a line, as UTF-8 without a \
                    byte-order mark";

/// Whether the files hold an array each, and not one object a line.
pub(super) fn is_array(files: &Files) -> Result<bool> {
    let mut bytes = BufReader::new(files.read(&files.paths[0])?).bytes();
    let first = bytes.find(|byte| !byte.as_ref().is_ok_and(u8::is_ascii_whitespace));
    match first.transpose()? {
        Some(b'[') => Ok(true),
        Some(b'{') | None => Ok(false),
        Some(_) => plan_err!("{FORM}"),
    }
}

/// The schema that holds every record.
pub(super) fn schema(files: &Files, is_array: bool) -> Result<Schema> {
    let all = files.paths.iter().flat_map(|path| {
        let blame = move |cause| ArrowError::ParseError(files.fault(path, cause));
        records(files, path, is_array).map(move |record| record.map_err(blame))
    });
    let schema = infer_json_schema_from_iterator(all)?;
    if schema.fields().is_empty() {
        return plan_err!("it holds no records, and so no columns");
    }
    Ok(schema)
}

type Records = Box<dyn Iterator<Item = Result<Value, String>>>;

fn records(files: &Files, path: &Path, is_array: bool) -> Records {
    let bytes: Box<dyn Read> = match files.read(path) {
        Ok(bytes) if is_array => Box::new(WholeArray(JsonArrayToNdjsonReader::new(bytes))),
        Ok(bytes) => bytes,
        Err(cause) => return Box::new(std::iter::once(Err(error::message(&cause)))),
    };
    let values = Deserializer::from_reader(BufReader::new(bytes)).into_iter();
    Box::new(values.map(|value| match value {
        Ok(mut record @ Value::Object(_)) => {
            count_as_floats(&mut record);
            Ok(record)
        }
        Ok(_) => Err(FORM.into()),
        Err(cause) => Err(format!("the JSON is not valid: {cause}")),
    }))
}

/// Makes "Infinity" and its like count as floats when types are chosen. The reader parses them in a
/// field of floats, and a field that has other text too is still text.
fn count_as_floats(value: &mut Value) {
    match value {
        Value::String(text) if NAMED_FLOATS.contains(&text.as_str()) => *value = 0.5.into(),
        Value::Array(elements) => elements.iter_mut().for_each(count_as_floats),
        Value::Object(fields) => fields.values_mut().for_each(count_as_floats),
        _ => {}
    }
}

/// The elements of an array, and then an error if it was cut short or something follows it.
struct WholeArray<R: Read>(JsonArrayToNdjsonReader<R>);

impl<R: Read> Read for WholeArray<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 => self.0.validate_complete().map(|()| 0),
            count => Ok(count),
        }
    }
}
