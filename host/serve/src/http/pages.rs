//! The reviewers' pages, and the sign-in before them. `tenter-review` writes their HTML.
//!
//! Three things keep another site from submitting a form: the cookie is `SameSite`, the browser says
//! where each form came from, and each form holds a key that follows from the session's secret.

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, FromRequestParts, Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use serde::Deserialize;
use tenter_journal::ledger::{Role, RunFilter};
use tenter_review::report::site::{self, Visitor};
use tenter_review::report::{Detail, Report};

use super::api::{Answer, Period, Shared, answer_ask, read_summary};
use super::error::ApiError;
use super::extract::{Form, Id, Query};
use super::{Service, digest};

const SESSION_SECONDS: u64 = 12 * 3600;
const MAX_FORM_BYTES: usize = 32 << 10;
const ROWS_PER_PAGE: usize = 50;

const HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    ),
    (header::CACHE_CONTROL, "no-store"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
];

type Page = Result<Html<String>, ApiError>;

pub(super) fn router() -> Router<Arc<Service>> {
    Router::new()
        .route("/", get(async || Redirect::to(site::ASKS)))
        .route(site::SIGN_IN, get(async || Html(site::sign_in(None))).post(sign_in))
        .route(site::SIGN_OUT, post(sign_out))
        .route(site::ASKS, get(asks))
        .route(&format!("{}/asks/{{ask}}", site::ASKS), post(answer))
        .route(site::RUNS, get(runs))
        .route(&format!("{}/{{run}}", site::RUNS), get(run))
        .route(site::SUMMARY, get(summary))
        .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .layer(middleware::from_fn(as_page))
}

/// Refuses a form from another site, turns an error into a page, and adds the headers.
async fn as_page(request: Request, next: Next) -> Response {
    let mut response = match request.method().is_safe() || is_from_own_page(request.headers()) {
        true => next.run(request).await,
        false => ApiError::ForeignForm.into_response(),
    };
    if let Some(error) = response.extensions_mut().remove::<Arc<ApiError>>() {
        response = match *error {
            ApiError::Unauthenticated => Redirect::to(site::SIGN_IN).into_response(),
            _ => (response.status(), Html(site::problem(&error.to_string()))).into_response(),
        };
        response.extensions_mut().insert(error);
    }
    response
        .headers_mut()
        .extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// A browser sends at least one of these two headers with a form. A program that sends neither has
/// no one else's cookie.
fn is_from_own_page(headers: &HeaderMap) -> bool {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => {
            origin.split_once("://").is_some_and(|(_, host)| Some(host) == text("host"))
        }
        (None, None) => true,
    }
}

/// The name of the session's cookie. With this prefix, no neighbouring host can set it.
fn cookie_name(service: &Service) -> &'static str {
    if service.is_secure { "__Host-tenter" } else { "tenter" }
}

fn set_cookie(service: &Service, secret: &str, seconds: u64) -> [(HeaderName, String); 1] {
    let (name, secure) = (cookie_name(service), if service.is_secure { "; Secure" } else { "" });
    let cookie =
        format!("{name}={secret}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    [(header::SET_COOKIE, cookie)]
}

/// A reviewer who is signed in.
struct Session {
    secret: String,
    visitor: Visitor,
}

impl FromRequestParts<Arc<Service>> for Session {
    type Rejection = ApiError;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, ApiError> {
        let lines =
            parts.headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
        let mut cookies =
            lines.flat_map(|line| line.split(';')).filter_map(|it| it.trim().split_once('='));
        let (_, secret) = cookies
            .find(|(name, _)| *name == cookie_name(service))
            .ok_or(ApiError::Unauthenticated)?;
        let token =
            service.ledger.token_of_session(secret).await?.ok_or(ApiError::Unauthenticated)?;
        let visitor = Visitor { name: token.name, form_key: digest(&[b"form", secret.as_bytes()]) };
        Ok(Self { secret: secret.to_owned(), visitor })
    }
}

impl Session {
    /// Digests are compared, so that the time which this takes says nothing of the key.
    fn check_form_key(&self, given: &str) -> Result<(), ApiError> {
        let is_right = digest(&[given.as_bytes()]) == digest(&[self.visitor.form_key.as_bytes()]);
        if is_right { Ok(()) } else { Err(ApiError::ForeignForm) }
    }
}

#[derive(Deserialize)]
struct SignIn {
    token: String,
}

async fn sign_in(State(service): Shared, Form(form): Form<SignIn>) -> Result<Response, ApiError> {
    let token = service.ledger.token_with(form.token.trim()).await?;
    let Some(token) = token.filter(|token| matches!(token.role, Role::Reviewer | Role::Admin))
    else {
        let page = site::sign_in(Some("That is not the token of a reviewer or an admin."));
        return Ok((StatusCode::FORBIDDEN, Html(page)).into_response());
    };
    let secret = service.ledger.start_session(token, SESSION_SECONDS * 1000).await?;
    Ok((set_cookie(&service, &secret, SESSION_SECONDS), Redirect::to(site::ASKS)).into_response())
}

#[derive(Deserialize)]
struct SignOut {
    #[serde(default)]
    form_key: String,
}

async fn sign_out(
    State(service): Shared,
    session: Session,
    Form(form): Form<SignOut>,
) -> Result<Response, ApiError> {
    session.check_form_key(&form.form_key)?;
    service.ledger.end_session(&session.secret).await?;
    Ok((set_cookie(&service, "", 0), Redirect::to(site::SIGN_IN)).into_response())
}

async fn asks(State(service): Shared, session: Session) -> Page {
    let (asks, has_more) = first_page(service.ledger.waiting_asks(ROWS_PER_PAGE as u64 + 1).await?);
    Ok(Html(site::asks(&session.visitor, &asks, has_more)))
}

#[derive(Deserialize)]
struct AnswerForm {
    #[serde(default)]
    form_key: String,
    approve: bool,
    message: Option<String>,
}

async fn answer(
    State(service): Shared,
    session: Session,
    Id(id): Id,
    Form(AnswerForm { form_key, approve, message }): Form<AnswerForm>,
) -> Result<Redirect, ApiError> {
    session.check_form_key(&form_key)?;
    answer_ask(&service, id, &session.visitor.name, Answer { approve, message }).await?;
    Ok(Redirect::to(site::ASKS))
}

async fn runs(State(service): Shared, session: Session, Query(filter): Query<RunFilter>) -> Page {
    let (runs, has_more) =
        first_page(service.ledger.runs(filter.clone(), ROWS_PER_PAGE as u64 + 1).await?);
    Ok(Html(site::runs(&session.visitor, &filter, &runs, has_more)))
}

async fn run(State(service): Shared, Session { visitor, .. }: Session, Id(id): Id) -> Page {
    let page = service.read_journal(move |journal| {
        Ok(site::run(&visitor, &Report::read(journal, &id, Detail::Events)?))
    });
    page.await.map(Html)
}

async fn summary(
    State(service): Shared,
    Session { visitor, .. }: Session,
    Query(period): Query<Period>,
) -> Page {
    read_summary(&service, period, move |summary| site::summary(&visitor, summary)).await.map(Html)
}

/// As many of `rows` as a page shows, and whether there were more.
fn first_page<T>(mut rows: Vec<T>) -> (Vec<T>, bool) {
    let has_more = rows.len() > ROWS_PER_PAGE;
    rows.truncate(ROWS_PER_PAGE);
    (rows, has_more)
}
