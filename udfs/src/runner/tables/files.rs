//! Finds the files that a path, a glob or a folder stands for.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use datafusion::common::{plan_datafusion_err, plan_err};
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::error::Result;
use walkdir::WalkDir;

const WILDCARDS: [char; 3] = ['*', '?', '['];
const KNOWN: &str = ".parquet, .csv, .tsv, .json or .jsonl";

/// A format that can be read and written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::runner) enum FileKind {
    Parquet,
    Csv,
    Tsv,
    Json,
}

impl FileKind {
    /// The format that an extension or a `STORED AS` names.
    pub fn named(name: impl AsRef<OsStr>) -> Option<Self> {
        match name.as_ref().to_ascii_lowercase().to_str()? {
            "parquet" | "pq" => Some(Self::Parquet),
            "csv" => Some(Self::Csv),
            "tsv" => Some(Self::Tsv),
            "json" | "jsonl" | "ndjson" => Some(Self::Json),
            _ => None,
        }
    }

    /// The format of a file, by its extension or by the one before that of its compression.
    pub fn of(path: &Path) -> Option<Self> {
        match compression(path).is_compressed() {
            true => Self::named(Path::new(path.file_stem()?).extension()?),
            false => Self::named(path.extension()?),
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Parquet => "parquet",
            Self::Csv => "csv",
            Self::Tsv => "tsv",
            Self::Json => "json",
        }
    }

    pub fn delimiter(self) -> u8 {
        if self == Self::Tsv { b'\t' } else { b',' }
    }
}

/// The files of one table: at least one, in order, and all of one format.
#[derive(Debug, Clone)]
pub(super) struct Files {
    /// The folder under which partition folders count.
    pub root: PathBuf,
    pub paths: Vec<PathBuf>,
    pub kind: FileKind,
    pub compression: FileCompressionType,
}

impl Files {
    pub fn find(pattern: &str) -> Result<Self> {
        let path = from_home(Path::new(pattern))?;
        let path = path.as_path();
        let (root, mut paths) = if path.is_dir() {
            (path, data_files(path).collect::<Result<_>>()?)
        } else if path.is_file() {
            (path.parent().unwrap_or(path), vec![path.into()])
        } else if path.exists() {
            return plan_err!("it is not a regular file; save the data in one first");
        } else if pattern.contains("://") {
            return plan_err!("only local files can be read; download it first");
        } else if pattern.contains(WILDCARDS) {
            let root = fixed_part(path);
            (root, matches(&path.to_string_lossy(), root)?)
        } else {
            return plan_err!("there is no such file or folder");
        };
        paths.sort();
        paths.dedup();
        let Some(first) = paths.first() else {
            return plan_err!("it matches no {KNOWN} file");
        };
        let format = |path: &PathBuf| match FileKind::of(path) {
            Some(kind) => Ok((kind, compression(path))),
            None => plan_err!("the name of {} does not end in {KNOWN}", path.display()),
        };
        let (kind, compression) = format(first)?;
        for path in &paths {
            if format(path)? != (kind, compression) {
                let (a, b) = (first.display(), path.display());
                return plan_err!("{a} and {b} differ in format; choose one kind with a glob");
            }
            // DataFusion would pass over it. Only JSON lines can hold no rows in no bytes.
            if path.metadata()?.len() == 0 && (kind != FileKind::Json || paths.len() == 1) {
                return plan_err!("{} is empty", path.display());
            }
        }
        Ok(Self {
            root: root.into(),
            paths,
            kind,
            compression,
        })
    }

    /// A message about one of the files, which names it if there are several.
    pub fn fault(&self, path: &Path, cause: String) -> String {
        match self.paths.len() {
            1 => cause,
            _ => format!("in {}, {cause}", path.display()),
        }
    }

    /// The bytes of one of the files, decompressed.
    pub fn read(&self, path: &Path) -> Result<Box<dyn Read + Send>> {
        self.compression.convert_read(File::open(path)?)
    }
}

/// `path` with the user's home folder in place of a leading `~`.
pub(in crate::runner) fn from_home(path: &Path) -> Result<PathBuf> {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => Ok(home.join(rest)),
        (Ok(_), None) => plan_err!("~ stands for no folder, because HOME is not set"),
        (Err(_), _) => Ok(path.into()),
    }
}

/// The part of a path that comes before its first wildcard.
pub(in crate::runner) fn fixed_part(path: &Path) -> &Path {
    let is_fixed = |folder: &&Path| !folder.to_string_lossy().contains(WILDCARDS);
    path.ancestors().find(is_fixed).unwrap_or(path)
}

fn compression(path: &Path) -> FileCompressionType {
    let named = path.extension().and_then(|e| e.to_str()?.parse().ok());
    named.unwrap_or(FileCompressionType::UNCOMPRESSED)
}

/// Whether a name is one of those that tools give their bookkeeping, such as `_SUCCESS`.
fn is_hidden(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    name.starts_with('.') || (name.starts_with('_') && !name.contains('='))
}

/// The files that a folder stands for as a table.
pub(in crate::runner) fn data_files(folder: &Path) -> impl Iterator<Item = Result<PathBuf>> {
    let entries = WalkDir::new(folder).follow_links(true).into_iter();
    let entries = entries.filter_entry(|e| e.depth() == 0 || !is_hidden(e.file_name()));
    entries.filter_map(|entry| match entry {
        Ok(entry) => (entry.file_type().is_file() && FileKind::of(entry.path()).is_some())
            .then(|| Ok(entry.into_path())),
        Err(error) => Some(plan_err!("{error}")),
    })
}

fn matches(pattern: &str, root: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let depth = root.iter().filter(|part| *part != ".").count();
    let named: Vec<_> = Path::new(pattern).iter().collect();
    for path in glob::glob(pattern).map_err(|error| plan_datafusion_err!("{error}"))? {
        let path = path.map_err(|error| plan_datafusion_err!("{error}"))?;
        // A wildcard does not match bookkeeping, unless the pattern itself asks for some.
        let mut matched = path.iter().filter(|part| *part != ".").skip(depth);
        let wants_hidden = named.iter().skip(root.iter().count()).any(|p| is_hidden(p));
        if !wants_hidden && matched.any(is_hidden) {
            continue;
        }
        match path.is_dir() {
            true => files.extend(data_files(&path).collect::<Result<Vec<_>>>()?),
            false => files.push(path),
        }
    }
    Ok(files)
}
