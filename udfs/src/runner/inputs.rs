//! Fits the user's tables to what a script declares, so that its SQL can name columns plainly.

use datafusion::common::{ScalarValue, TableReference};
use datafusion::prelude::{DataFrame, SessionContext, ident, lit};

use super::declarations::Table;
use super::params::Values;
use super::{Error, list};

/// Replaces the table with a view that has every declared column under its declared name, whatever
/// its case was. A missing optional column is NULL, and a missing optional table is empty.
pub(super) async fn fit(
    context: &SessionContext,
    table: &Table,
    values: &Values,
) -> Result<(), Error> {
    let name = &table.name;
    let reference = TableReference::bare(name.as_str());
    let is_given = context.table_exist(reference.clone())?;
    let mut frame = match (is_given, table.optional) {
        (true, _) => context.table(reference.clone()).await?,
        (false, true) => context.read_empty()?.limit(0, Some(0))?,
        (false, false) => {
            let message = format!("the table {name} is missing; add --table {name}=PATH");
            return Err(Error::Usage(message));
        }
    };
    let present = column_names(&frame);
    let mut changed = !is_given;
    for column in &table.columns {
        let param = column.named_by.as_ref();
        let wanted = (param.and_then(|param| values.get(param)))
            .map_or_else(|| column.name.clone(), ToString::to_string);
        let found = (present.iter().find(|have| **have == wanted)).or_else(|| {
            present
                .iter()
                .find(|have| have.eq_ignore_ascii_case(&wanted))
        });
        frame = match found {
            Some(found) if *found == column.name => continue,
            Some(found) => frame.with_column(&column.name, ident(found))?,
            None if column.optional || !is_given => {
                frame.with_column(&column.name, lit(ScalarValue::Utf8(None)))?
            }
            None => {
                let remedy = param.map(|param| format!("; name it with --param {param}=COLUMN"));
                return Err(Error::Failed(format!(
                    "the table {name} has no column '{wanted}', only {}{}",
                    list(&present),
                    remedy.unwrap_or_default()
                )));
            }
        };
        if let Some(old) = found.filter(|old| old.eq_ignore_ascii_case(&column.name)) {
            let kept = column_names(&frame).into_iter().filter(|have| have != old);
            frame = frame.select(kept.map(ident))?;
        }
        changed = true;
    }
    if changed {
        context.deregister_table(reference.clone())?;
        context.register_table(reference, frame.into_view())?;
    }
    Ok(())
}

fn column_names(frame: &DataFrame) -> Vec<String> {
    let fields = frame.schema().fields().iter();
    fields.map(|field| field.name().clone()).collect()
}
