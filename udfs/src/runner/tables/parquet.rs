//! One schema for Parquet files from different writers, which store the same text or vectors in
//! different Arrow types.

use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::logical_expr::binary::type_union_coercion;

use super::files::Files;

/// The schema that holds the columns of all `files`, given that of each.
pub(super) fn merge(files: &Files, schemas: &[SchemaRef]) -> Result<SchemaRef> {
    if schemas.iter().all(|schema| *schema == schemas[0]) {
        return Ok(Arc::clone(&schemas[0]));
    }
    // Each column's type so far, and the file that first had the column.
    let mut columns: Vec<(Field, &Path, &DataType)> = Vec::new();
    for (path, schema) in files.paths.iter().zip(schemas) {
        for field in schema.fields() {
            let (name, own) = (field.name(), field.data_type());
            let known = columns.iter_mut().find(|(known, ..)| known.name() == name);
            let Some((merged, first, original)) = known else {
                columns.push((field.as_ref().clone().with_nullable(true), path, own));
                continue;
            };
            if original.is_null() {
                (*first, *original) = (path, own);
            }
            let Some(widened) = common(merged.data_type(), own) else {
                return plan_err!(
                    "the column {name} is {original} in {} and {own} in {}; read them apart, and \
                     cast it to one type",
                    first.display(),
                    path.display()
                );
            };
            merged.set_data_type(widened);
        }
    }
    let fields: Vec<_> = columns.into_iter().map(|(field, ..)| field).collect();
    Ok(Arc::new(Schema::new(fields)))
}

/// A type that holds the values of both, if they are values of one kind.
fn common(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::{Dictionary, FixedSizeList, LargeList, List, Null, Timestamp};
    match (a, b) {
        _ if a == b => Some(a.clone()),
        (Null, other) | (other, Null) => Some(other.clone()),
        (Dictionary(_, values), other) | (other, Dictionary(_, values)) => common(values, other),
        (
            List(a) | LargeList(a) | FixedSizeList(a, _),
            List(b) | LargeList(b) | FixedSizeList(b, _),
        ) => common(a.data_type(), b.data_type()).map(|element| DataType::new_list(element, true)),
        (Timestamp(a, zone), Timestamp(b, other)) if zone == other => {
            Some(Timestamp(*a.max(b), zone.clone()))
        }
        _ if a.is_string() && b.is_string() => Some(DataType::Utf8View),
        _ if a.is_numeric() && b.is_numeric() => match a.is_floating() || b.is_floating() {
            true => Some(DataType::Float64),
            false => type_union_coercion(a, b),
        },
        _ => {
            // Structs may differ in which fields they have.
            let mut merged = Field::new("", a.clone(), true);
            merged.try_merge(&Field::new("", b.clone(), true)).ok()?;
            Some(merged.data_type().clone())
        }
    }
}
