//! Replaces output whole or not at all.
//!
//! New files are written in a hidden folder near their target and flushed to disk, and only then
//! moved into place. A run that fails removes the hidden folder; one that is killed leaves it to
//! the next run, which can tell by its lock that nobody is using it.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use walkdir::WalkDir;

const PREFIX: &str = ".lacuna-staging-";

/// New output that has not yet replaced the old.
pub(super) struct Staging {
    target: PathBuf,
    // Declared before the folder, so that it is closed before the folder is removed.
    _lock: File,
    folder: TempDir,
}

impl Staging {
    /// Prepares to replace the file or folder `target`.
    pub(super) fn new(target: &Path) -> io::Result<Self> {
        // A link keeps pointing where it did, and what it points at is replaced.
        let target = target
            .canonicalize()
            .or_else(|_| std::path::absolute(target))?;
        let target: PathBuf = target.components().collect();
        let beside = target.ancestors().skip(1).find(|folder| folder.exists());
        let beside = beside.filter(|folder| is_same_device(folder, &target));
        let folder = match beside.map(hidden_folder) {
            Some(Ok(folder)) => folder,
            Some(Err(error)) if !target.is_dir() => return Err(error),
            // A mounted volume, or a folder whose parent is read-only.
            _ => hidden_folder(&target)?,
        };
        let lock = File::create(folder.path().join("lock"))?;
        // Where files cannot be locked, no run takes another's folder for abandoned either.
        lock.try_lock().ok();
        fs::create_dir(folder.path().join("new"))?;
        Ok(Self {
            target,
            _lock: lock,
            folder,
        })
    }

    /// The file or folder to replace.
    pub(super) fn target(&self) -> &Path {
        &self.target
    }

    /// The folder in which to write the new files.
    pub(super) fn files(&self) -> PathBuf {
        self.folder.path().join("new")
    }

    /// Makes the staged file `name` the target.
    pub(super) fn commit_file(self, name: &Path) -> io::Result<()> {
        let staged = self.files().join(name);
        inherit_permissions(&self.target, &staged)?;
        rename(&staged, &self.target)
    }

    /// Moves the staged files into the target folder and removes the `stale` ones, which are named
    /// relative to it. `is_ours` says whether Lacuna wrote a file.
    ///
    /// A folder that holds only Lacuna's files is exchanged for the new one in a single step. Any
    /// other is left where it is, and its files are replaced one by one.
    pub(super) fn commit_folder(
        self,
        stale: &[PathBuf],
        is_ours: impl Fn(&Path) -> bool,
    ) -> io::Result<()> {
        // Runs take turns here, or one could exchange away what another has just put in.
        let turn = self.target.parent().and_then(|p| File::open(p).ok());
        let has_turn = turn.as_ref().is_some_and(|parent| parent.lock().is_ok());
        if !self.target.exists() {
            return rename(&self.files(), &self.target);
        }
        let fresh = files_under(&self.files())?;
        for name in &fresh {
            inherit_permissions(&self.target.join(name), &self.files().join(name))?;
        }
        if has_turn && self.can_exchange(is_ours) && self.exchange(&fresh, stale).is_ok() {
            return Ok(());
        }
        self.replace_each(&fresh, stale)
    }

    fn can_exchange(&self, is_ours: impl Fn(&Path) -> bool) -> bool {
        let is_in_use = std::env::current_dir().is_ok_and(|dir| dir.starts_with(&self.target));
        let mut entries = WalkDir::new(&self.target).into_iter();
        !is_in_use
            && entries.all(|entry| {
                entry.is_ok_and(|entry| match entry.file_type() {
                    kind if kind.is_file() => is_ours(entry.path()),
                    kind => kind.is_dir() && !is_read_only(entry.path()),
                })
            })
    }

    fn exchange(&self, fresh: &[PathBuf], stale: &[PathBuf]) -> io::Result<()> {
        let new = self.files();
        for entry in WalkDir::new(&self.target) {
            let old = entry?.into_path();
            let name = relative(&old, &self.target);
            if old.is_dir() {
                let is_emptied = stale.iter().any(|file| file.starts_with(&name));
                if !is_emptied {
                    fs::create_dir_all(new.join(&name))?;
                }
                if new.join(&name).exists() {
                    inherit_permissions(&old, &new.join(&name))?;
                }
            } else if !fresh.contains(&name) && !stale.contains(&name) {
                create_parent(&new.join(&name))?;
                fs::hard_link(&old, new.join(&name))?;
            }
        }
        swap(&new, &self.target)
    }

    /// Renames the files into place, and puts the old ones back if that fails midway.
    fn replace_each(&self, fresh: &[PathBuf], stale: &[PathBuf]) -> io::Result<()> {
        let saved = self.folder.path().join("old");
        let mut touched = Vec::new();
        let removed = stale.iter().filter(|name| !fresh.contains(name));
        let outcome = fresh.iter().chain(removed).try_for_each(|name| {
            let (path, backup) = (self.target.join(name), saved.join(name));
            if path.is_file() {
                create_parent(&backup)?;
                fs::hard_link(&path, &backup).or_else(|_| fs::copy(&path, &backup).map(drop))?;
            }
            match fresh.contains(name) {
                true => rename(&self.files().join(name), &path)?,
                false => fs::remove_file(&path)?,
            }
            touched.push((path, backup));
            Ok(())
        });
        if outcome.is_err() {
            for (path, backup) in touched {
                let undone = fs::rename(backup, &path).or_else(|_| fs::remove_file(&path));
                undone.ok();
            }
        }
        outcome
    }
}

/// Makes a staging folder in `parent`, and clears away those that killed runs left there.
fn hidden_folder(parent: &Path) -> io::Result<TempDir> {
    for entry in fs::read_dir(parent)?.flatten() {
        let path = entry.path();
        if entry.file_name().to_string_lossy().starts_with(PREFIX) && is_abandoned(&path) {
            fs::remove_dir_all(path).ok();
        }
    }
    // The error would name the hidden folder, which means nothing to the user.
    let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent);
    folder.map_err(|error| error.kind().into())
}

fn is_abandoned(folder: &Path) -> bool {
    let is_unlocked = match File::open(folder.join("lock")) {
        Ok(lock) => lock.try_lock().is_ok(),
        // Its run was killed while it cleared up, or has only just begun.
        Err(error) => error.kind() == ErrorKind::NotFound,
    };
    // `new` is made after the lock is taken, so a run that has only just begun has none.
    let modified = fs::metadata(folder).and_then(|metadata| metadata.modified());
    let is_old = modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age.as_secs() > 60));
    is_unlocked && (is_old || folder.join("new").exists())
}

fn files_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            files.push(relative(entry.path(), folder));
        }
    }
    Ok(files)
}

/// `path` as seen from `folder`, which holds it.
pub(super) fn relative(path: &Path, folder: &Path) -> PathBuf {
    path.strip_prefix(folder).unwrap_or(path).into()
}

pub(super) fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

fn rename(from: &Path, to: &Path) -> io::Result<()> {
    create_parent(to)?;
    fs::rename(from, to)
}

fn is_read_only(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| metadata.permissions().readonly())
}

/// Private output stays private when it is replaced, and read-only output is not replaced.
fn inherit_permissions(old: &Path, new: &Path) -> io::Result<()> {
    match fs::metadata(old) {
        Ok(_) if is_read_only(old) => {
            let message = format!("{} is read-only", old.display());
            Err(io::Error::new(ErrorKind::PermissionDenied, message))
        }
        Ok(metadata) => fs::set_permissions(new, metadata.permissions()),
        Err(_) => Ok(()),
    }
}

#[cfg(unix)]
fn is_same_device(folder: &Path, target: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let device = |path| fs::metadata(path).map(|metadata| metadata.dev()).ok();
    !target.is_dir() || device(folder) == device(target)
}

#[cfg(not(unix))]
fn is_same_device(_folder: &Path, _target: &Path) -> bool {
    true
}

#[cfg(any(target_os = "linux", target_vendor = "apple"))]
fn swap(a: &Path, b: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    Ok(renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE)?)
}

#[cfg(not(any(target_os = "linux", target_vendor = "apple")))]
fn swap(_a: &Path, _b: &Path) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}
