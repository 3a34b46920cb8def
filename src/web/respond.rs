//! How outcomes become responses: JSON for programs and for the pages' own script, and a page or a
//! redirect for a browser that posts a form itself.

use std::{any::Any, sync::Arc};

use askama::Template;
use authority::Refusal;
use axum::{
    Json,
    extract::{Request, State},
    http::{StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use serde_json::json;

use super::{
    guards::Area,
    views::{Page, Qr, render},
};
use crate::{
    Code, Error,
    workflow::{
        Workflow,
        submission::{Done, Submitted},
        tenant::Issued,
    },
};

/// Sent by the pages' script, for which being asked for a signature is the usual way and no fault.
const CAN_SIGN: &str = "x-can-sign";

/// What a form led to.
pub struct Answer(pub Submitted);

impl Answer {
    pub fn go_to(next: impl Into<String>) -> Self {
        Self(Submitted::Done(Done { next: next.into(), ..Done::default() }))
    }

    pub fn saying(next: impl Into<String>, notice: impl Into<String>) -> Self {
        Self(Submitted::Done(Done { next: next.into(), notice: Some(notice.into()), issued: None }))
    }
}

/// Rides on a JSON response, in case it turns out that a browser wants a page.
#[derive(Clone)]
enum ForBrowsers {
    Done(Arc<Done>),
    Refused(String),
}

#[derive(Clone)]
struct AsksForSignature;

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        match self.0 {
            Submitted::Done(done) => {
                let mut body = json!(done);
                if let Some(issued) = done.issued.as_ref().filter(|issued| issued.is_for_a_camera) {
                    body["issued"]["qr"] = json!(Qr::of(&issued.value));
                }
                (axum::Extension(ForBrowsers::Done(Arc::new(done))), Json(body)).into_response()
            }
            Submitted::NeedsPasskey(challenge) => ask_for_signature(
                "This needs your passkey. Use the button on the page, with JavaScript on.",
                ("statement", json!(challenge)),
            ),
            Submitted::SentToDevice(sent) => {
                ask_for_signature("This has been sent to your paired device. Sign it there.", ("sent", json!(sent)))
            }
        }
    }
}

fn ask_for_signature(message: &str, (member, value): (&str, serde_json::Value)) -> Response {
    let error = Code::PasskeyRequired.because(message);
    let mut body = json!(error.problem());
    body[member] = value;
    (axum::Extension(AsksForSignature), refusal(&error, body)).into_response()
}

pub fn status(error: &Error) -> StatusCode {
    use Code::*;
    use StatusCode as S;
    match error {
        Error::Refused(
            Refusal::Forbidden(..)
            | Refusal::NotYours(_)
            | Refusal::ForOperator(_)
            | Refusal::Involved
            | Refusal::ApprovedTwice
            | Refusal::OwnProposal
            | Refusal::OwnOverride
            | Refusal::Assertion(_),
        ) => S::FORBIDDEN,
        Error::Refused(_) => S::CONFLICT,
        Error::Declined(code, _) => match code {
            Unauthenticated => S::UNAUTHORIZED,
            Forbidden | CrossSite | PasskeyRequired => S::FORBIDDEN,
            NotFound => S::NOT_FOUND,
            WrongMethod => S::METHOD_NOT_ALLOWED,
            MalformedJson | Invalid | UnknownAction | OutsideBlastRadius | UnknownEvidence => S::BAD_REQUEST,
            TooLarge => S::PAYLOAD_TOO_LARGE,
            Cooldown | NotEligible | Voided | Conflict | NoReceipt => S::CONFLICT,
            RateLimited => S::TOO_MANY_REQUESTS,
            Unavailable => S::SERVICE_UNAVAILABLE,
            Internal => S::INTERNAL_SERVER_ERROR,
        },
        Error::Database(_) => S::SERVICE_UNAVAILABLE,
        Error::Internal(_) => S::INTERNAL_SERVER_ERROR,
    }
}

/// A caller is not told the cause of a fault that is the server's own, so the log must have it.
pub fn log_if_ours(error: &Error) {
    if matches!(error, Error::Internal(_) | Error::Database(_)) {
        tracing::error!("{}", error.in_full());
    }
}

/// `body` is the error's JSON, perhaps with more beside it.
pub fn refusal(error: &Error, body: serde_json::Value) -> Response {
    log_if_ours(error);
    let mut response =
        (status(error), axum::Extension(ForBrowsers::Refused(error.message())), Json(body)).into_response();
    let advice = match response.status() {
        StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, "5")),
        _ => None,
    };
    response.headers_mut().extend(advice.map(|(name, value)| (name, header::HeaderValue::from_static(value))));
    response
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        refusal(&self, json!(self.problem()))
    }
}

/// A file that a browser saves under this name, which is never a user's text.
pub fn download(name: &str, kind: &'static str, bytes: Vec<u8>) -> Response {
    let disposition = format!("attachment; filename=\"{name}\"");
    ([(header::CONTENT_TYPE, kind), (header::CONTENT_DISPOSITION, &disposition)], bytes).into_response()
}

/// For something that is on its way.
pub fn not_yet(status: &str, message: &str) -> Response {
    let body = json!({"status": status, "message": message});
    (StatusCode::ACCEPTED, [(header::RETRY_AFTER, "1")], Json(body)).into_response()
}

pub fn panicked(_: Box<dyn Any + Send>) -> Response {
    Error::Internal(anyhow::anyhow!("a handler panicked")).into_response()
}

#[derive(Template)]
#[template(path = "outcome.html")]
struct Outcome<'a> {
    page: Page,
    message: &'a str,
    issued: Option<&'a Issued>,
    next: &'a str,
}

pub async fn explain_to_browsers(State(workflow): State<Arc<Workflow>>, request: Request, next: Next) -> Response {
    let wants_page =
        request.headers().get(header::ACCEPT).is_some_and(|accept| accept.as_bytes().starts_with(b"text/html"));
    let (uri, is_reading) = (request.uri().clone(), request.method().is_safe());
    let can_sign = request.headers().contains_key(CAN_SIGN);
    let mut response = next.run(request).await;
    if can_sign && response.extensions().get::<AsksForSignature>().is_some() {
        *response.status_mut() = StatusCode::ACCEPTED;
    }
    let Some(outcome) = response.extensions_mut().remove::<ForBrowsers>().filter(|_| wants_page) else {
        return response;
    };

    let (area, status) = (Area::of(uri.path()), response.status());
    let page = |title| Page::anonymous(&workflow, area, title);
    let mut replacement = match &outcome {
        ForBrowsers::Done(done) if done.issued.is_none() => Redirect::to(&done.next).into_response(),
        ForBrowsers::Done(done) => {
            let message = done.notice.as_deref().unwrap_or_default();
            render(&Outcome { page: page("Done"), message, issued: done.issued.as_ref(), next: &done.next })
                .into_response()
        }
        ForBrowsers::Refused(_) if status == StatusCode::UNAUTHORIZED && is_reading => {
            let query =
                url::form_urlencoded::Serializer::new(String::new()).append_pair("next", &uri.to_string()).finish();
            Redirect::to(&format!("{}?{query}", area.path("/sign-in"))).into_response()
        }
        ForBrowsers::Refused(message) => {
            let title = if status == StatusCode::NOT_FOUND { "Not found" } else { "That did not work" };
            (status, render(&Outcome { page: page(title), message, issued: None, next: area.home() })).into_response()
        }
    };
    for cookie in response.headers().get_all(header::SET_COOKIE) {
        replacement.headers_mut().append(header::SET_COOKIE, cookie.clone());
    }
    replacement
}
