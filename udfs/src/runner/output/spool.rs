//! A new file that is open only while it is written to, so that a `COPY` into thousands of
//! partitions does not run out of file handles.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use crate::runner::staging::create_parent;

/// A file to append to. Its writers hand it large pieces.
#[derive(Clone)]
pub(in crate::runner) struct Spool(PathBuf);

impl Spool {
    /// Creates the file, which must not exist, and the folders above it.
    pub fn create(path: PathBuf) -> io::Result<Self> {
        create_parent(&path)?;
        File::create_new(&path)?;
        Ok(Self(path))
    }

    /// Waits until the file is on disk.
    pub fn sync(&self) -> io::Result<()> {
        self.open()?.sync_all()
    }

    fn open(&self) -> io::Result<File> {
        File::options().append(true).open(&self.0)
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.open()?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
