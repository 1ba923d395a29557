//! Keeps other sites' pages from using a visitor's browser to reach the router.

use std::net::IpAddr;

use http::{HeaderName, Request, header};
use skillway_proto::{MeshError, Reason};
use wildmatch::WildMatch;

use crate::mesh::Mesh;

pub(crate) struct Guard {
    /// The operator's names for the router.
    hosts: Vec<WildMatch>,
    secured: bool,
    /// Over TLS the browser has checked the name against the certificate, which a rebound name fails.
    any_host: bool,
}

fn without_port(authority: &str) -> &str {
    let host = authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    host.map_or(authority, |(host, _)| host)
}

impl Guard {
    pub(crate) fn new(mesh: &Mesh, has_tls: bool) -> Self {
        let hosts: Vec<_> = mesh.options.http_hosts.iter().map(|host| WildMatch::new_case_insensitive(host)).collect();
        Self { any_host: has_tls && hosts.is_empty(), hosts, secured: mesh.authenticator.is_secured() }
    }

    fn is_named(&self, authority: &str) -> bool {
        self.hosts.iter().any(|pattern| pattern.matches(authority) || pattern.matches(without_port(authority)))
    }

    fn is_own(&self, authority: &str) -> bool {
        let host = without_port(authority);
        let address = host.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>();
        self.any_host
            || address.is_ok_and(|address| self.secured || address.is_loopback())
            || host.eq_ignore_ascii_case("localhost")
            || self.is_named(authority)
    }

    pub(super) fn check<B>(&self, request: &Request<B>) -> Result<(), MeshError> {
        let path = request.uri().path();
        // Orchestrators and scrapers use names of their own. Probes tell nothing, and metrics take a token.
        if matches!(path, "/healthz" | "/readyz") || (path == "/metrics" && self.secured) {
            return Ok(());
        }
        let text = |name: HeaderName| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let refuse = |message: &str| Err(MeshError::new(Reason::PermissionDenied, message));
        let host = text(header::HOST).unwrap_or_default();
        if !self.is_own(host) {
            return refuse("the request's Host is not a name of this router; an operator adds one with --http-host");
        }
        let is_foreign = match text(header::ORIGIN) {
            Some(origin) => origin
                .split_once("://")
                .is_none_or(|(_, origin)| !origin.eq_ignore_ascii_case(host) && !self.is_named(origin)),
            // A page's images and scripts are fetched with no Origin. A link to the console is harmless.
            None => {
                path != "/"
                    && matches!(text(HeaderName::from_static("sec-fetch-site")), Some("cross-site" | "same-site"))
            }
        };
        if is_foreign { refuse("requests from the pages of other origins are refused") } else { Ok(()) }
    }
}
