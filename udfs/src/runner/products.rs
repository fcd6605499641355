//! Saves the tables that a script declares as its outputs: all of them, or none.
//!
//! Each file's footer says that Lacuna wrote it, and no file without that mark is replaced. So an
//! output folder that also holds the user's own `topics.parquet` is an error and not a loss.

use std::fs::File;
use std::path::{Path, PathBuf};

use datafusion::common::TableReference;
use datafusion::error::Result;
use datafusion::parquet::file::metadata::ParquetMetaDataReader;
use datafusion::prelude::SessionContext;

use super::output::{self, Parquet, Spool};
use super::staging::Staging;
use super::tables::from_home;
use super::{Error, Script, copy, error, list};

const MARK: &str = "lacuna.output";

/// A script's outputs, and the folder that they will go to.
pub(super) struct Products {
    names: Vec<String>,
    folder: PathBuf,
    staging: Staging,
}

impl Products {
    /// Checks that the outputs can be saved, before any time is spent on making them.
    pub(super) fn new(script: &Script, folder: &Path) -> Result<Self, Error> {
        let folder = &from_home(folder)?;
        let names: Vec<_> = script.products().iter().map(|p| p.name.clone()).collect();
        if names.is_empty() {
            let message = "--out saves the tables that a script declares with `-- @output NAME`, \
                           and this one declares none; COPY saves the result of a query";
            return Err(Error::Usage(message.into()));
        }
        if folder.exists() && !folder.is_dir() {
            let message = format!("--out takes a folder, and {} is a file", folder.display());
            return Err(Error::Usage(message));
        }
        let staging = Staging::new(folder).map_err(|error| copy::unwritable(folder, error))?;
        let products = Self {
            names,
            folder: folder.into(),
            staging,
        };
        products.check_free()?;
        Ok(products)
    }

    /// Writes the files, and returns a line that says so.
    pub(super) async fn save(self, context: &SessionContext) -> Result<String, Error> {
        for name in &self.names {
            let written = self.write(context, name).await;
            written.map_err(|cause| {
                copy::unwritable(&self.folder.join(file_name(name)), error::message(&cause))
            })?;
        }
        self.check_free()?;
        let is_ours = |path: &Path| copy::is_part(path) || is_marked(path);
        let committed = self.staging.commit_folder(&[], is_ours);
        committed.map_err(|error| copy::unwritable(&self.folder, error))?;
        let files = list(self.names.iter().map(|name| file_name(name)));
        Ok(format!("wrote {files} in {}", self.folder.display()))
    }

    async fn write(&self, context: &SessionContext, name: &str) -> Result<()> {
        let mut options = context.state().default_table_options().parquet;
        (options.key_value_metadata).insert(MARK.into(), Some(name.into()));
        let file = Spool::create(self.staging.files().join(file_name(name)))?;
        let table = context.table(TableReference::bare(name)).await?;
        let mut parquet = Parquet::new(file.clone(), options);
        output::drain(table.execute_stream().await?, None, &mut parquet).await?;
        Ok(file.sync()?)
    }

    fn check_free(&self) -> Result<(), Error> {
        let mut paths = self.names.iter().map(|n| self.folder.join(file_name(n)));
        match paths.find(|path| path.symlink_metadata().is_ok() && !is_marked(path)) {
            None => Ok(()),
            Some(path) => Err(Error::Failed(format!(
                "{} is not an earlier result, so it is not replaced; move it, or choose another \
                 folder for --out",
                path.display()
            ))),
        }
    }
}

fn file_name(table: &str) -> String {
    format!("{table}.parquet")
}

fn is_marked(path: &Path) -> bool {
    let footer = || ParquetMetaDataReader::new().parse_and_finish(&File::open(path)?);
    path.is_file()
        && footer().is_ok_and(|footer| {
            let pairs = footer.file_metadata().key_value_metadata();
            pairs.is_some_and(|pairs| pairs.iter().any(|pair| pair.key == MARK))
        })
}
