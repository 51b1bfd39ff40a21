//! `fetch`: an HTTP GET, with each redirect judged before it is followed.

use std::error::Error;
use std::net::SocketAddr;
use std::time::Duration;

use reqwest::header::LOCATION;
use reqwest::{Client, Response, Url, redirect};
use tenter_engine::{
    Approved, Context, Definition, Effect, EffectError, Output, Tool, ToolCall, Workspace,
    async_trait, parse_url,
};

use crate::files::as_text;
use crate::{OUTPUT_BYTES, definition};

const MAX_REDIRECTS: usize = 10;

pub(crate) struct Fetch {
    timeout: Duration,
}

#[async_trait]
impl Tool for Fetch {
    fn definition(&self) -> Definition {
        definition("fetch", "Get the text at an http or https URL", &["url"])
    }

    fn effects(&self, call: &ToolCall, _: &Workspace) -> Result<Option<Vec<Effect>>, EffectError> {
        let (_, host) = parse_url(call.text("url").unwrap_or_default())?;
        Ok(Some(vec![Effect::Connect(host.fenced())]))
    }

    async fn run(&self, approved: Approved, context: &Context<'_>) -> Output {
        let mut output = self.get(approved.call(), context).await.unwrap_or_else(Output::error);
        // Even an error can hold the server's words.
        output.untrusted = true;
        output
    }
}

impl Fetch {
    pub(crate) fn new(timeout: Duration) -> Self {
        Self { timeout }
    }

    async fn get(&self, call: &ToolCall, context: &Context<'_>) -> Result<Output, String> {
        let (mut url, _) =
            parse_url(call.text("url").unwrap_or_default()).map_err(|error| error.to_string())?;
        for _ in 0..=MAX_REDIRECTS {
            let (_, host) = parse_url(url.as_str()).map_err(|error| error.to_string())?;
            let addresses = context.addresses(&host).await?;
            let response = self.request(&url, &addresses).await.map_err(|error| explain(&error))?;
            let location =
                response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
            let Some(location) = location else { return read(response).await };
            url = url
                .join(&String::from_utf8_lossy(location.as_bytes()))
                .map_err(|error| format!("A redirect's URL is broken: {error}"))?;
            let arguments = [("url".to_owned(), url.as_str().into())].into_iter().collect();
            context
                .follow(arguments)
                .await
                .map_err(|refusal| format!("The redirect to {url} was not followed: {refusal}"))?;
        }
        Err(format!("Gave up after {MAX_REDIRECTS} redirects."))
    }

    async fn request(&self, url: &Url, addresses: &[SocketAddr]) -> reqwest::Result<Response> {
        let mut client = Client::builder()
            .user_agent(concat!("tenter/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            // A proxy, or a second look-up, could lead somewhere that was not judged.
            .no_proxy()
            .resolve_to_addrs(url.host_str().unwrap_or_default(), addresses)
            .timeout(self.timeout);
        if url.scheme() == "http" {
            // Loading the system's certificates is slow, and fails where there are none.
            client = client.tls_certs_only([]);
        }
        client.build()?.get(url.clone()).send().await
    }
}

async fn read(mut response: Response) -> Result<Output, String> {
    let status = response.status();
    let mut body = Vec::new();
    while body.len() <= OUTPUT_BYTES
        && let Some(chunk) = response.chunk().await.map_err(|error| explain(&error))?
    {
        body.extend(chunk);
    }
    let mut output = as_text(body).map_err(|error| format!("HTTP {status}, but {error}"))?;
    if !status.is_success() {
        output.text.insert_str(0, &format!("HTTP {status}\n"));
        output.failed = true;
    }
    Ok(output)
}

fn explain(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| (*error).source());
    format!("The request failed: {}", causes.last().unwrap_or(error))
}
