//! A model's folder while it is read: its files, their fingerprint and the memory that they take.

use std::cell::RefCell;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::control::Reservation;
use crate::{Control, Error, Result};

pub(super) struct Folder<'a> {
    root: &'a Path,
    pub control: &'a Control,
    hashes: RefCell<Vec<u64>>,
    memory: RefCell<(Reservation, usize)>,
}

impl<'a> Folder<'a> {
    pub fn open(root: &'a Path, control: &'a Control) -> Result<Self> {
        let folder = Self {
            root,
            control,
            hashes: RefCell::default(),
            memory: RefCell::new((control.reserve(0)?, 0)),
        };
        if !root.is_dir() {
            return Err(folder.refuse("it is not a folder"));
        }
        Ok(folder)
    }

    /// The error for a model that cannot be used.
    pub fn refuse(&self, cause: impl Display) -> Error {
        let root = self.root.display();
        Error::BadModel(format!("cannot load the model in {root}: {cause}"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// The text of a file, if there is one.
    pub fn text(&self, name: &str) -> Result<Option<String>> {
        self.control.check()?;
        match std::fs::read_to_string(self.path(name)) {
            Ok(text) => {
                self.note(name, xxh3_64(text.as_bytes()));
                Ok(Some(text))
            }
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(self.refuse(format!("{name}: {error}"))),
        }
    }

    /// The contents of a JSON file, if there is one.
    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let parsed = self.text(name)?.map(|text| serde_json::from_str(&text));
        parsed
            .transpose()
            .map_err(|error| self.refuse(format!("{name}: {error}")))
    }

    /// The contents of a JSON file that must be there.
    pub fn required<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.json(name)?
            .ok_or_else(|| self.refuse(format!("it has no {name}")))
    }

    /// Makes a file or a tensor part of the fingerprint.
    pub fn note(&self, name: &str, hash: u64) {
        let named = xxh3_64_with_seed(name.as_bytes(), hash);
        self.hashes.borrow_mut().push(named);
    }

    /// Reserves `bytes` more for as long as the model lives.
    pub fn keep(&self, bytes: usize) -> Result<()> {
        let (reservation, held) = &mut *self.memory.borrow_mut();
        *held = held.saturating_add(bytes);
        reservation.resize(*held)
    }

    /// The fingerprint, which does not depend on the order of reading, and the memory kept.
    pub fn close(self) -> (u64, Reservation) {
        let mut hashes = self.hashes.into_inner();
        hashes.sort_unstable();
        let bytes: Vec<u8> = hashes.into_iter().flat_map(u64::to_le_bytes).collect();
        (xxh3_64(&bytes), self.memory.into_inner().0)
    }
}
