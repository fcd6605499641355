//! The SQL reference, made from the functions' declarations.

/// The help for one SQL function.
#[derive(Debug, Clone)]
pub struct FunctionHelp {
    /// Its name in SQL.
    pub name: &'static str,
    /// What it does, in one line.
    pub summary: &'static str,
    /// The names of its options.
    pub options: Vec<&'static str>,
    /// The whole help, as plain text.
    pub text: String,
}

/// The help for every function.
pub fn functions() -> Vec<FunctionHelp> {
    Vec::new()
}
