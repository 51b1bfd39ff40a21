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
            Ok(host) if !name.contains('*') => Ok(host.to_string()),
            _ => Err(flaw()),
        };
        let name = match name.strip_prefix("*.") {
            Some(parent) => Name::Under(format!(".{}", normal(parent)?)),
            None if name == "*" => Name::Any,
            None => Name::Exactly(normal(name)?),
        };
        Ok(Self { name, port, reading })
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
