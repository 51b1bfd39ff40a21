//! `fetch` and local addresses. Every name here resolves to loopback, through an injected resolver.

use std::net::{IpAddr, Ipv4Addr};

use tenter_engine::{Proposal, Resolver, RunOptions, async_trait};

use crate::support::library::Embedded;
use crate::support::server::{Answer, Server};
use crate::support::*;

struct Loopback;

#[async_trait]
impl Resolver for Loopback {
    async fn resolve(&self, _: &str) -> std::io::Result<Vec<IpAddr>> {
        Ok(vec![Ipv4Addr::LOCALHOST.into()])
    }
}

#[tokio::test]
async fn a_local_address_is_reached_only_under_a_rule_that_names_it() {
    for (rules, host, words) in [
        ("'connect(*:PORT)'", "127.0.0.1", "needs a rule that names it"),
        ("'connect(*:PORT)'", "0x7f.1", "needs a rule that names it"),
        ("'connect(*:PORT)'", "[::ffff:127.0.0.1]", "needs a rule that names it"),
        ("'connect(*:PORT)'", "LocalHost.", "needs a rule that names it"),
        ("'connect(docs.test:PORT)'", "docs.test", "leads to connect(127.0.0.1:"),
        ("'connect(docs.test:PORT)', 'connect(127.0.0.1:1)'", "docs.test", "leads to"),
        ("'connect(docs.test:PORT)', 'connect(127.0.0.1:PORT)'", "docs.test", "the page"),
        ("'connect(localhost:PORT)'", "localhost", "the page"),
    ] {
        let server = Server::new([Answer::new("200 OK", "the page")]);
        let port = server.host.split_once(':').unwrap().1;
        let project =
            Project::new(&format!("{ALLOW_ALL}allow = [{}]\n", rules.replace("PORT", port)));
        let engine = Embedded::with(&project, |builder| builder.resolver(Loopback)).await.engine;
        let arguments = json!({ "url": format!("http://{host}:{port}/") }).to_string();
        let results = engine
            .start(RunOptions::default())
            .dispatch(vec![Proposal::parse("1", "fetch", &arguments)])
            .await;
        assert_has!(results[0].text, words);
        assert_eq!(server.requests().len(), usize::from(words == "the page"), "{rules} {host}");
    }
}
