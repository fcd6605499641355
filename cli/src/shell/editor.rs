//! What the line editor knows of SQL: when a statement is whole, and how a word may go on.

use std::collections::BTreeSet;

use datafusion::common::utils::quote_identifier;
use datafusion::prelude::SessionContext;
use lacuna_udfs::reference;
use lacuna_udfs::runner::output::printable;
use lacuna_udfs::runner::{Error, is_complete};
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper, Highlighter, Hinter};

use super::{COMMANDS, command};
use crate::session::Session;

const KEYWORDS: &str = "ANALYZE AND BETWEEN CASE COPY CREATE DESCRIBE DESC DISTINCT DROP ELSE \
                        EXPLAIN FROM GROUP HAVING JOIN LEFT LIKE LIMIT NOT NULL ORDER PARTITIONED \
                        SELECT STORED TABLE THEN UNION USING VALUES VIEW WHEN WHERE WITH";

#[derive(Helper, Highlighter, Hinter)]
pub struct SqlHelper {
    /// The session's tables and their columns, and Lacuna's functions.
    names: BTreeSet<String>,
    /// DataFusion's several hundred functions, offered only where nothing above fits.
    stock: BTreeSet<String>,
}

impl SqlHelper {
    /// A helper that knows the session as it is now.
    pub fn new(session: &Session) -> Self {
        let context = session.context().clone();
        let state = context.state();
        let mut names = session.wait(catalog_names(context)).unwrap_or_default();
        names.extend(reference::functions().iter().map(|f| f.name.to_string()));
        let stock = (state.scalar_functions().keys())
            .chain(state.aggregate_functions().keys())
            .chain(state.window_functions().keys());
        let stock = stock.cloned().collect();
        Self { names, stock }
    }

    /// Where the last word of `typed` starts, and what may stand in its place.
    fn completions(&self, typed: &str) -> (usize, Vec<String>) {
        let before = match typed.rsplit_once('"') {
            Some((before, _)) if before.matches('"').count() % 2 == 0 => before,
            _ => typed.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_'),
        };
        (
            before.len(),
            self.candidates(before, &typed[before.len()..]),
        )
    }

    /// The ways to finish `word`, which follows `before`.
    fn candidates(&self, before: &str, word: &str) -> Vec<String> {
        let bare = |text: &str| text.trim_start_matches('"').to_lowercase();
        let fits = |name: &String| bare(name).starts_with(&bare(word));
        let names = self
            .names
            .iter()
            .map(|name| quote_identifier(name).into_owned());
        if word.starts_with('"') {
            let quoted = names.map(|name| match name.starts_with('"') {
                true => name,
                false => format!("\"{name}\""),
            });
            return quoted.filter(fits).collect();
        }
        let mut found = BTreeSet::new();
        if before == "." {
            let commands = COMMANDS
                .iter()
                .filter_map(|(form, _)| form[1..].split(' ').next());
            return commands.map(String::from).filter(fits).collect();
        }
        let functions = reference::functions().into_iter();
        let called = functions.filter(|f| before.contains(&format!("{}(", f.name)));
        found.extend(called.flat_map(|f| f.options).map(|o| format!("{o} => ")));
        found.extend(names);
        let is_lower = word.chars().any(char::is_lowercase);
        found.extend(KEYWORDS.split(' ').map(|keyword| match is_lower {
            true => keyword.to_lowercase(),
            false => keyword.into(),
        }));
        found.retain(fits);
        if found.is_empty() {
            found.extend(self.stock.iter().filter(|name| fits(name)).cloned());
        }
        found.into_iter().collect()
    }
}

impl Completer for SqlHelper {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _context: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let typed = &line[..cursor];
        if typed.matches('\'').count() % 2 == 1 {
            return FilenameCompleter::new().complete_path(line, cursor);
        }
        let (start, candidates) = self.completions(typed);
        let pairs = candidates.into_iter().map(|name| Pair {
            display: name.clone(),
            replacement: name,
        });
        Ok((start, pairs.collect()))
    }
}

impl Validator for SqlHelper {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let entry = context.input();
        Ok(match command(entry).is_some() || is_complete(entry) {
            true => ValidationResult::Valid(None),
            false => ValidationResult::Incomplete,
        })
    }
}

/// The names of the tables and of their columns.
async fn catalog_names(context: SessionContext) -> Result<BTreeSet<String>, Error> {
    let schema = context.state().schema_for_ref("any table")?;
    let mut names = BTreeSet::new();
    for name in schema.table_names() {
        if let Some(table) = schema.table(&name).await? {
            names.extend(table.schema().fields().iter().map(|f| printable(f.name())));
        }
        names.insert(name);
    }
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::SqlHelper;

    #[test]
    fn a_name_is_quoted_where_sql_needs_it() {
        let helper = SqlHelper {
            names: ["Year", "first author", "title"].map(String::from).into(),
            stock: Default::default(),
        };
        let cases = [
            ("SELECT fir", 7, r#""first author""#),
            ("SELECT ye", 7, r#""Year""#),
            ("SELECT tit", 7, "title"),
            (r#"SELECT "first a"#, 7, r#""first author""#),
            (r#"SELECT "tit"#, 7, r#""title""#),
            (r#"SELECT "Year", tit"#, 15, "title"),
        ];
        for (typed, start, name) in cases {
            assert_eq!(helper.completions(typed), (start, vec![name.into()]));
        }
    }
}
