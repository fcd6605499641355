//! Finds a pretrained model: in a folder, in the cache, or on the Hugging Face hub.
//!
//! A model enters the cache by one rename, once it has been seen to load. So whatever is in the
//! cache is whole, and is used without the network.

mod client;
#[cfg(test)]
mod tests;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use datafusion::common::{Result, exec_datafusion_err, exec_err, internal_err};
use lacuna::Control;
use lacuna::text::Encoder;
use serde::Deserialize;

use self::client::{Client, Listing};
use crate::operator::engine_error;

/// How often a wait looks for cancellation.
const POLL: Duration = Duration::from_millis(50);

/// The folder of a model: `name_or_folder` itself if it is one, and otherwise the cached copy of
/// the hub's model of that name, which is downloaded if need be.
pub(crate) fn model_folder(name_or_folder: &str, control: &Control) -> Result<PathBuf> {
    let variable = |name: &str| std::env::var(name).ok();
    Hub::new(variable).folder(name_or_folder, control)
}

/// Why a download failed, as a clause for the user.
struct Failure(String);

type Outcome<T> = std::result::Result<T, Failure>;

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self(format!(
            "the cache cannot be written ({error}); set LACUNA_CACHE to another folder"
        ))
    }
}

impl From<lacuna::Error> for Failure {
    fn from(error: lacuna::Error) -> Self {
        Self(error.to_string())
    }
}

#[derive(Clone)]
struct Hub {
    cache: Option<PathBuf>,
    endpoint: String,
    token: Option<String>,
    offline: bool,
    proxy: Option<ureq::Proxy>,
    /// How long the hub may stay silent.
    patience: Duration,
}

impl Hub {
    /// Takes the settings from the environment's variables. An empty one counts as unset.
    fn new(variable: impl Fn(&str) -> Option<String>) -> Self {
        let variable = |name| variable(name).filter(|value| !value.trim().is_empty());
        let caches = variable("XDG_CACHE_HOME").map(PathBuf::from);
        let caches = caches.filter(|path| path.is_absolute());
        let caches = caches.or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let cache = variable("LACUNA_CACHE").map(PathBuf::from);
        let offline = variable("HF_HUB_OFFLINE").unwrap_or_default();
        let patience = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|it| it.parse::<u32>().ok());
        Self {
            cache: cache.or_else(|| Some(caches?.join("lacuna").join("models"))),
            endpoint: variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()),
            token: variable("HF_TOKEN").map(|token| token.trim().to_owned()),
            offline: matches!(&*offline.to_uppercase(), "1" | "ON" | "YES" | "TRUE"),
            proxy: ureq::Proxy::try_from_env(),
            patience: Duration::from_secs(patience.unwrap_or(30).max(1).into()),
        }
    }

    fn folder(&self, given: &str, control: &Control) -> Result<PathBuf> {
        let path = Path::new(given);
        if path.is_dir() {
            return Ok(path.to_owned());
        }
        if path.is_file() {
            return exec_err!("'{given}' is a file; give the folder that holds the model");
        }
        let name = match given.split('/').count() {
            1 if is_plain(given) => format!("sentence-transformers/{given}"),
            2 if is_plain(given) => given.to_owned(),
            _ => {
                return exec_err!(
                    "there is no folder '{given}', and it is not a model's name such as \
                     'sentence-transformers/all-MiniLM-L6-v2'"
                );
            }
        };
        let failed = |cause: &str| {
            exec_datafusion_err!(
                "there is no folder '{given}', and the model {name} cannot be downloaded: {cause}"
            )
        };
        let homeless = || failed("there is no home folder for the cache; set LACUNA_CACHE");
        let cache = self.cache.clone().ok_or_else(homeless)?;
        let folder = cache.join(&name);
        if folder.is_dir() {
            return Ok(folder);
        }
        if self.offline {
            let cause = format!(
                "HF_HUB_OFFLINE is set, and it is not in {}",
                cache.display()
            );
            return Err(failed(&cause));
        }
        // A blocked read cannot be interrupted, so it happens on a thread that can be left behind.
        let (sender, receiver) = mpsc::channel();
        let (hub, model, shared) = (self.clone(), name.clone(), control.clone());
        std::thread::Builder::new()
            .spawn(move || sender.send(hub.install(&cache, &model, &shared)).is_ok())?;
        loop {
            let outcome = receiver.recv_timeout(POLL);
            control.check().map_err(engine_error)?;
            match outcome {
                Ok(Ok(())) => return Ok(folder),
                Ok(Err(Failure(cause))) => return Err(failed(&cause)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return internal_err!("a download panicked"),
            }
        }
    }

    /// Puts the model `name` into the cache, unless another process does so first.
    fn install(&self, cache: &Path, name: &str, control: &Control) -> Outcome<()> {
        let (folder, work) = (cache.join(name), cache.join(".partial").join(name));
        fs::create_dir_all(&work)?;
        let lock = File::create(work.join("lock"))?;
        if wait_for(&lock, control)? {
            // What is here now was left by a process that was killed.
            for entry in fs::read_dir(&work)?.flatten() {
                if entry.path().is_dir() {
                    let _ = fs::remove_dir_all(entry.path());
                }
            }
        }
        if folder.is_dir() {
            return Ok(());
        }
        let staging = tempfile::tempdir_in(&work)?;
        let staged = staging.path().join("model");
        fs::create_dir(&staged)?;
        let shown = staged.display().to_string();
        download(&Client::new(self, name, control)?, &staged, control)
            .map_err(|Failure(cause)| Failure(cause.replace(&shown, name)))?;
        fs::create_dir_all(folder.parent().unwrap_or(cache))?;
        match fs::rename(&staged, &folder) {
            Err(error) if !folder.is_dir() => Err(error.into()),
            _ => Ok(()),
        }
    }
}

/// Takes the lock, or returns false on a file system that has no locks.
fn wait_for(lock: &File, control: &Control) -> Outcome<bool> {
    loop {
        control.check()?;
        match lock.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::WouldBlock) => std::thread::sleep(POLL),
            Err(TryLockError::Error(_)) => return Ok(false),
        }
    }
}

/// Whether `path` stays below any folder or address that it is joined to.
fn is_plain(path: &str) -> bool {
    let allowed = |it: char| it.is_ascii_alphanumeric() || "-_.".contains(it);
    let plain =
        |part: &str| !part.is_empty() && !part.starts_with('.') && part.chars().all(allowed);
    path.split('/').all(plain)
}

/// Fetches the files that the encoder reads: the settings first, so that a model of another kind
/// is refused before its weights are fetched.
fn download(client: &Client, folder: &Path, control: &Control) -> Outcome<()> {
    let listing = client.listing()?;
    let fetch = |file: &str| client.fetch(&listing, file, folder);
    let mut places = vec![String::new()];
    if listing.has("modules.json") {
        fetch("modules.json")?;
        places.extend(module_folders(&fs::read(folder.join("modules.json"))?));
    }
    for file in listing.files() {
        if is_setting(file, &places, &listing) {
            fetch(file)?;
        }
    }
    for file in Encoder::weight_files(folder)? {
        if !listing.has(&file) {
            return Err(Failure(format!(
                "it has no {file}; save it with safetensors weights, and give that folder"
            )));
        }
        fetch(&file)?;
    }
    match Encoder::load(folder, control) {
        // A query with more memory can use the files.
        Ok(_) | Err(lacuna::Error::OutOfMemory { .. }) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// The folders that `modules.json` names. The encoder reports any fault in that file.
fn module_folders(json: &[u8]) -> impl Iterator<Item = String> + use<> {
    #[derive(Deserialize)]
    struct Module {
        #[serde(default)]
        path: String,
    }
    let modules: Vec<Module> = serde_json::from_slice(json).unwrap_or_default();
    modules
        .into_iter()
        .map(|it| it.path.trim_end_matches('/').to_owned())
}

/// Whether `file` holds settings or the tokenizer, in one of the folders `places`.
fn is_setting(file: &str, places: &[String], listing: &Listing) -> bool {
    let (place, name) = file.rsplit_once('/').unwrap_or(("", file));
    places.iter().any(|it| it == place)
        && match name {
            "vocab.txt" => !listing.has(&file.replace("vocab.txt", "tokenizer.json")),
            "tokenizer.json" | "config_sentence_transformers.json" => true,
            _ => name.ends_with("config.json"),
        }
}
