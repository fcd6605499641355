//! The interactive shell: statements over several lines, history, completion and help.

mod editor;

use std::sync::Arc;

use clap::ValueEnum;
use lacuna_udfs::runner::{Error, Script};
use lacuna_udfs::{Listener, reference};
use rustyline::error::ReadlineError;
use rustyline::history::{FileHistory, History};
use rustyline::{CompletionType, Config, Editor};

use crate::args::{Args, Format};
use crate::session::{Session, Stop};
use crate::terminal::{Terminal, definitions, print};
use editor::SqlHelper;

const HISTORY_FILE: &str = ".lacuna_history";
const HISTORY_LENGTH: usize = 2000;
const COMMANDS: [(&str, &str); 4] = [
    (".help [FUNCTION]", "this text, or the help for a function"),
    (
        ".tables",
        "list the tables; DESCRIBE lists a table's columns",
    ),
    (".format table|csv|json", "change how results are printed"),
    (".quit", "leave, as does Ctrl-D"),
];
const TABLES: &str = "SELECT table_name FROM information_schema.tables \
                      WHERE table_schema <> 'information_schema' ORDER BY table_name";

/// Reads and runs statements until the user leaves.
pub fn run(args: &Args, terminal: &Arc<Terminal>) -> Result<(), Stop> {
    if args.out.is_some() {
        let message = "--out saves a recipe's results; in the shell, COPY saves those of a query";
        return Err(Error::Usage(message.into()).into());
    }
    let session = Session::open(args, terminal)?;
    let config = config().map_err(broken)?;
    let mut history = FileHistory::with_config(&config);
    let mut file = std::env::home_dir().map(|home| home.join(HISTORY_FILE));
    if let Some(path) = &file {
        // There is none on the first run. Any other trouble shows when a line is added.
        history.load(path).ok();
    }
    let version = env!("CARGO_PKG_VERSION");
    print(&format!(
        "Lacuna {version}. End a statement with a semicolon; .help says more.\n"
    ))?;
    let mut format = args.format;
    loop {
        let entry = match read(&config, &mut history, SqlHelper::new(&session)) {
            Ok(entry) => entry,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(broken(error).into()),
        };
        if let Some(Err(error)) = file.as_ref().map(|path| history.append(path)) {
            terminal.notice(&format!("the history cannot be saved: {error}"));
            file = None;
        }
        let run = |sql| session.run(Script::new(None, sql)?, format);
        let outcome = match command(&entry).as_deref() {
            None => run(&entry),
            Some(["quit" | "exit" | "q"]) => return Ok(()),
            Some(["tables" | "d"]) => run(TABLES),
            Some(["help" | "h" | "?"]) => Ok(print(&overview())?),
            Some(["help" | "h" | "?", name]) => help(&session, name),
            Some(["format", name]) => Format::from_str(name, true)
                .map(|chosen| format = chosen)
                .map_err(|_| usage("the formats are table, csv and json")),
            Some(_) => Err(usage("there is no such command; .help lists them")),
        };
        if let Err(stop) = outcome {
            terminal.report(&stop);
        }
    }
}

/// Reads one entry. An editor holds on to Ctrl-C while it lives, so each entry has its own.
fn read(
    config: &Config,
    history: &mut FileHistory,
    helper: SqlHelper,
) -> rustyline::Result<String> {
    let mut editor = Editor::with_history(config.clone(), std::mem::take(history))?;
    editor.set_helper(Some(helper));
    let entry = editor.readline("lacuna> ");
    *history = std::mem::take(editor.history_mut());
    entry
}

fn config() -> rustyline::Result<Config> {
    let config = Config::builder()
        .auto_add_history(true)
        .max_history_size(HISTORY_LENGTH)?
        .completion_type(CompletionType::List)
        .completion_show_all_if_ambiguous(true);
    Ok(config.build())
}

/// The words of an entry that is a command and not SQL. Other shells' habits work too.
fn command(entry: &str) -> Option<Vec<&str>> {
    let entry = entry.trim().trim_end_matches(';');
    let marked = entry.strip_prefix(['.', '\\']);
    let words: Vec<_> = marked.unwrap_or(entry).split_whitespace().collect();
    let is_bare = matches!(words.first(), Some(&("help" | "quit" | "exit")));
    (marked.is_some() || is_bare).then_some(words)
}

fn overview() -> String {
    let commands = COMMANDS.map(|(name, about)| (name.into(), about.into()));
    let functions = reference::functions().into_iter();
    let functions = functions.map(|f| (f.name.into(), f.summary.into()));
    format!(
        "Commands:\n{}\nFunctions:\n{}\nA quoted path is a table: SELECT * FROM 'topics.parquet';\n\
         Tab completes names and paths. Ctrl-C stops a query, and Ctrl-R searches the history.\n",
        definitions(commands),
        definitions(functions)
    )
}

/// Prints the help for one of Lacuna's functions or one of DataFusion's.
fn help(session: &Session, name: &str) -> Result<(), Stop> {
    let name = name.to_lowercase();
    let own = reference::functions().into_iter().find(|f| f.name == name);
    let state = session.context().state();
    let stock = || {
        let page = (state
            .scalar_functions()
            .get(&name)
            .map(|f| f.documentation()))
        .or_else(|| Some(state.aggregate_functions().get(&name)?.documentation()))
        .or_else(|| Some(state.window_functions().get(&name)?.documentation()))??;
        Some(format!("{}\n\n{}", page.syntax_example, page.description))
    };
    match own.map(|function| function.text).or_else(stock) {
        Some(text) => Ok(print(&format!("{}\n", text.trim_end()))?),
        None => Err(usage(&format!("there is no help for '{name}'"))),
    }
}

fn usage(message: &str) -> Stop {
    Error::Usage(message.into()).into()
}

fn broken(error: ReadlineError) -> Error {
    Error::Failed(format!("cannot read from the terminal: {error}"))
}
