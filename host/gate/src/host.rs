//! Patterns for `connect`.

use tenter_core::Host;

use crate::rule::{Flaw, Reading};

#[derive(Debug)]
pub(crate) struct HostPattern {
    name: Name,
    port: Option<u16>,
    reading: Reading,
}

#[derive(Debug)]
enum Name {
    Any,
    Exactly(String),
    /// Holds the leading dot.
    Under(String),
}

impl HostPattern {
    pub(crate) fn parse(text: &str, reading: Reading) -> Result<Self, Flaw> {
        let flaw = || {
            Flaw::new(
                "does not name a host",
                "write a host with no scheme or path, such as `*.example.com` or `localhost:8080`",
            )
        };
        let (name, port) = match text.rsplit_once(':') {
            Some((name, port)) if !port.ends_with(']') => {
                (name, Some(port.parse().map_err(|_| flaw())?))
            }
            _ => (text, None),
        };
        // The parser that reads URLs reads patterns too, so both reach one form of a name.
        let normal = |name: &str| match url::Host::parse(name.trim_end_matches('.')) {
            Ok(host) if !name.contains('*') => Ok(Host::new(&host.to_string(), 0, false).name),
            _ => Err(flaw()),
        };
        let name = match name.strip_prefix("*.") {
            Some(parent) => Name::Under(format!(".{}", normal(parent)?)),
            None if name == "*" => Name::Any,
            None => Name::Exactly(normal(name)?),
        };
        Ok(Self { name, port, reading })
    }

    /// Whether it matches `host` by name, and not by a wildcard.
    pub(crate) fn names(&self, host: &Host) -> bool {
        matches!(self.name, Name::Exactly(_)) && self.matches(host)
    }

    /// Whether it matches all that `other` does. A wildcard does not cover a local address.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        let name = match (&self.name, &other.name) {
            (Name::Any, Name::Exactly(name)) => !Host::new(name, 0, false).is_local(),
            (Name::Any, _) => true,
            (Name::Under(parent), Name::Under(name) | Name::Exactly(name)) => {
                name.ends_with(parent)
            }
            (Name::Exactly(one), Name::Exactly(another)) => one == another,
            _ => false,
        };
        name && (self.port == other.port || self.port.is_none() && self.reading == Reading::Wary)
    }

    pub(crate) fn matches(&self, host: &Host) -> bool {
        let name = match &self.name {
            Name::Any => true,
            Name::Exactly(name) => host.name == *name,
            Name::Under(parent) => host.name.ends_with(parent),
        };
        name && self
            .port
            .map_or(host.default_port || self.reading == Reading::Wary, |port| port == host.port)
    }
}
