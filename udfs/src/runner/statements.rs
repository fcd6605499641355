//! Cuts SQL text into statements, with the parameters' values in place.

use datafusion::error::DataFusionError;
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer, Whitespace};

use super::params::{self, Value, Values};
use super::{Error, rewrite};

/// One statement of a script.
pub(super) struct Step {
    pub statement: Statement,
    /// The line on which it starts.
    pub line: u64,
    /// The heading that `-- @print` gives its result.
    pub heading: Option<String>,
    /// Whether `-- @check` makes its first row an error message.
    pub is_check: bool,
    /// Whether `-- @note` makes its first row a note.
    pub is_note: bool,
}

/// Whether `sql` ends with a semicolon that is outside any string or comment. A shell waits for
/// more lines until it does.
pub fn is_complete(sql: &str) -> bool {
    match tokens(sql) {
        Ok(tokens) => (tokens.iter().rfind(|token| !is_blank(token)))
            .is_none_or(|last| last.token == Token::SemiColon),
        Err(_) => false,
    }
}

pub(super) fn tokens(sql: &str) -> Result<Vec<TokenWithSpan>, Error> {
    let tokens = Tokenizer::new(&GenericDialect, sql).tokenize_with_location();
    Ok(tokens.map_err(|error| DataFusionError::from(ParserError::from(error)))?)
}

/// The word and the rest of a comment of the form `-- @word rest`.
pub(super) fn directive(token: &TokenWithSpan) -> Option<(&str, &str)> {
    let Token::Whitespace(Whitespace::SingleLineComment { comment, .. }) = &token.token else {
        return None;
    };
    let text = comment.trim().strip_prefix('@')?;
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    Some((word, rest.trim()))
}

/// Parses every statement that `-- @with` and `-- @without` leave in, so that a slip in the last is
/// found before the first runs.
pub(super) fn parse(tokens: &[TokenWithSpan], values: &Values) -> Result<Vec<Step>, Error> {
    let mut steps = Vec::new();
    for piece in tokens.split_inclusive(|token| token.token == Token::SemiColon) {
        let Some(start) = piece.iter().position(|token| !is_blank(token)) else {
            continue;
        };
        let find = |wanted| {
            let mut directives = piece[..start].iter().filter_map(directive);
            directives.find_map(|(word, rest)| (word == wanted).then_some(rest))
        };
        let is_given = |name: &str| match values.get(name) {
            Some(value) => Ok(!matches!(value, Value::Null)),
            None => Err(Error::Failed(format!(
                "@with and @without take a parameter's name, and '{name}' is none"
            ))),
        };
        if !find("with").map_or(Ok(true), is_given)?
            || find("without").map_or(Ok(false), is_given)?
        {
            continue;
        }
        let mut bound: Vec<_> = piece[start..].iter().map(|t| bind(t, values)).collect();
        rewrite::tokens(&mut bound);
        for mut statement in DFParserBuilder::new(bound).build()?.parse_statements()? {
            rewrite::calls(&mut statement);
            steps.push(Step {
                statement,
                line: piece[start].span.start.line,
                heading: find("print").map(String::from),
                is_check: find("check").is_some(),
                is_note: find("note").is_some(),
            });
        }
    }
    Ok(steps)
}

fn bind(token: &TokenWithSpan, values: &Values) -> TokenWithSpan {
    match params::name(&token.token).and_then(|name| values.get(name)) {
        Some(value) => TokenWithSpan::new(value.token(), token.span),
        None => token.clone(),
    }
}

pub(super) fn is_blank(token: &TokenWithSpan) -> bool {
    matches!(token.token, Token::Whitespace(_))
}

#[cfg(test)]
mod tests {
    use super::is_complete;

    #[test]
    fn only_a_bare_semicolon_completes_a_statement() {
        for sql in ["", "SELECT 1;", "SELECT ';';  -- done", "-- a note"] {
            assert!(is_complete(sql), "{sql:?}");
        }
        for sql in ["SELECT 1", "SELECT ';", "SELECT 1 -- ;", "SELECT 1; /* ;"] {
            assert!(!is_complete(sql), "{sql:?}");
        }
    }
}
