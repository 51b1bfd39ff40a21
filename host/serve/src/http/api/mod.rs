//! The routes for programs. The OpenAPI document is made from their handlers and their types.

mod asks;
mod calls;
mod monitors;
pub(super) mod records;
mod runs;
mod summary;
mod texts;
mod tokens;

use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use utoipa::openapi::path::{Operation, ParameterBuilder, ParameterIn};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{self, Content, ObjectBuilder, Ref, ResponseBuilder, Type};
use utoipa::{OpenApi, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub(super) use self::asks::{Answer, answer_ask};
pub(super) use self::summary::{Period, read_summary};
use super::Service;
use super::error::Problem;

/// How a handler is given what all requests share.
pub(super) type Shared = axum::extract::State<Arc<Service>>;

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Tenter",
        description = "Judges an agent's tool calls by sandboxed hooks and a policy."
    ),
    components(schemas(Problem))
)]
struct Document;

pub(super) fn router() -> Router<Arc<Service>> {
    let (router, mut document) = OpenApiRouter::with_openapi(Document::openapi())
        .routes(routes!(runs::open_run, runs::list_runs))
        .routes(routes!(runs::show_run))
        .routes(routes!(runs::list_events))
        .routes(routes!(runs::finish_run))
        .routes(routes!(calls::judge_call))
        .routes(routes!(calls::review_result))
        .routes(routes!(texts::review_prompt))
        .routes(routes!(texts::review_answer))
        .routes(routes!(asks::list_asks))
        .routes(routes!(asks::show_ask))
        .routes(routes!(asks::post_answer))
        .routes(routes!(summary::show_summary))
        .routes(routes!(records::receive_records))
        .routes(routes!(tokens::list_tokens, tokens::create_token))
        .routes(routes!(tokens::revoke_token))
        .routes(routes!(monitors::health))
        .routes(routes!(monitors::readiness))
        .routes(routes!(monitors::metrics))
        .split_for_parts();
    add_what_routes_share(&mut document);
    let json = document.to_pretty_json().unwrap_or_default();
    router.route("/openapi.json", get(async move || ([(CONTENT_TYPE, "application/json")], json)))
}

/// Describes the token and the errors of every `/v1/` route, and the key of those that change a run.
fn add_what_routes_share(document: &mut openapi::OpenApi) {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    for (path, item) in document.paths.paths.iter_mut().filter(|(path, _)| path.starts_with("/v1/"))
    {
        for operation in [&mut item.get, &mut item.post, &mut item.delete].into_iter().flatten() {
            operation.security = Some(vec![SecurityRequirement::new("token", [""; 0])]);
            add_problem(operation, "4XX", "The request was refused, and changed nothing.");
            add_problem(operation, "503", "The server is full, or its database does not answer.");
        }
        if let Some(operation) = item.post.as_mut().filter(|_| path.starts_with("/v1/runs")) {
            let key = ParameterBuilder::new()
                .name("Idempotency-Key")
                .parameter_in(ParameterIn::Header)
                .description(Some("A request that is sent again with its key gets the same reply."))
                .schema(Some(
                    ObjectBuilder::new().schema_type(Type::String).pattern(Some("^[!-~]{1,200}$")),
                ));
            operation.parameters.get_or_insert_default().push(key.build().into());
        }
    }
}

fn add_problem(operation: &mut Operation, status: &str, description: &str) {
    let content = Content::new(Some(Ref::from_schema_name(Problem::name())));
    let response =
        ResponseBuilder::new().description(description).content("application/json", content);
    operation.responses.responses.insert(status.into(), response.build().into());
}
