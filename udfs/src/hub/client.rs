//! The two requests that are made of the hub: the list of a model's files, and one file.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

use lacuna::Control;
use serde::Deserialize;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};
use url::Url;

use super::{Failure, Hub, Outcome, is_plain};

const MOST_REDIRECTS: usize = 10;

/// The files of one commit. Fetching by the commit keeps them from being of two versions.
#[derive(Deserialize)]
pub(super) struct Listing {
    sha: String,
    siblings: Vec<Sibling>,
}

#[derive(Deserialize)]
struct Sibling {
    rfilename: String,
}

impl Listing {
    /// The files, but for those whose names could lead out of a folder.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        let names = self.siblings.iter().map(|it| it.rfilename.as_str());
        names.filter(|name| is_plain(name))
    }

    pub fn has(&self, file: &str) -> bool {
        self.files().any(|name| name == file)
    }
}

pub(super) struct Client<'a> {
    agent: Agent,
    endpoint: Url,
    token: Option<&'a str>,
    model: &'a str,
    control: &'a Control,
}

impl<'a> Client<'a> {
    pub fn new(hub: &'a Hub, model: &'a str, control: &'a Control) -> Outcome<Self> {
        let endpoint = Url::parse(&format!("{}/", hub.endpoint.trim_end_matches('/')))
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| Failure("HF_ENDPOINT is not an http or https address".to_owned()))?;
        // Deprecated only because `ring` has no post-quantum key exchange.
        #[allow(deprecated)]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(provider);
        let patience = Some(hub.patience);
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .https_only(endpoint.scheme() == "https")
            .proxy(hub.proxy.clone())
            .user_agent(concat!("lacuna/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_resolve(patience)
            .timeout_connect(patience)
            .timeout_per_read(patience)
            .timeout_per_write(patience);
        Ok(Self {
            agent: config.build().new_agent(),
            endpoint,
            token: hub.token.as_deref(),
            model,
            control,
        })
    }

    pub fn listing(&self) -> Outcome<Listing> {
        let path = format!("api/models/{}/revision/main", self.model);
        let json = self.get(&path, "such model")?.read_to_vec();
        let json = json.map_err(|error| self.unreachable(error))?;
        serde_json::from_slice(&json)
            .ok()
            .filter(|listing: &Listing| is_plain(&listing.sha))
            .ok_or_else(|| self.failure("did not answer with a list of the model's files"))
    }

    /// Copies `file`, which is one of `listing`'s, to the same place in `folder`.
    pub fn fetch(&self, listing: &Listing, file: &str, folder: &Path) -> Outcome<()> {
        let path = format!("{}/resolve/{}/{file}", self.model, listing.sha);
        let mut body = self.get(&path, file)?.into_reader();
        let path = folder.join(file);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        let mut target = File::create(path)?;
        let mut buffer = vec![0; 1 << 17];
        loop {
            self.control.check()?;
            // A body that is shorter than its stated length is an error of the reader's.
            match body.read(&mut buffer) {
                Ok(0) => return Ok(target.sync_all()?),
                Ok(count) => target.write_all(&buffer[..count])?,
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
                Err(error) => {
                    return Err(Failure(format!(
                        "{file} was cut short ({error}); try again"
                    )));
                }
            }
        }
    }

    /// The body at `path`, which holds `what`. Redirects are followed here, so that the token
    /// goes to the hub's own scheme, host and port alone.
    fn get(&self, path: &str, what: &str) -> Outcome<Body> {
        let astray = || self.failure("redirects to no usable address");
        let mut url = self.endpoint.join(path).map_err(|_| astray())?;
        for _ in 0..=MOST_REDIRECTS {
            self.control.check()?;
            let mut request = self.agent.get(url.as_str());
            if let Some(token) = self
                .token
                .filter(|_| url.origin() == self.endpoint.origin())
            {
                request = request.header("Authorization", format!("Bearer {token}"));
            }
            let response = request.call().map_err(|error| self.unreachable(error))?;
            match response.status().as_u16() {
                200 => return Ok(response.into_body()),
                301..=303 | 307 | 308 => {
                    let location = response.headers().get("location");
                    let next = location.and_then(|it| url.join(it.to_str().ok()?).ok());
                    url = next.ok_or_else(astray)?;
                }
                // The hub does not tell a stranger whether a model is private or absent.
                status @ (401 | 403 | 404) => {
                    return Err(self.failure(&format!(
                        "has no {what}, or refuses it (HTTP {status}); check the name, and for a \
                         private or gated model HF_TOKEN"
                    )));
                }
                status => {
                    return Err(self.failure(&format!("answered HTTP {status}; try again later")));
                }
            }
        }
        Err(astray())
    }

    fn unreachable(&self, error: ureq::Error) -> Failure {
        self.failure(&format!(
            "cannot be reached ({error}); check the network, or give a folder that holds the model"
        ))
    }

    /// Names the hub by its origin, which leaves out any password in its address.
    fn failure(&self, predicate: &str) -> Failure {
        let origin = self.endpoint.origin().ascii_serialization();
        Failure(format!("{origin} {predicate}"))
    }
}
