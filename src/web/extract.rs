//! Reading paths, queries and bodies, with refusals in our own shape.

use std::{any::Any, fmt::Display, str::FromStr, time::Duration};

use authority::{Scope, words};
use axum::{
    body::{Body, Bytes},
    extract::{FromRequest, FromRequestParts, Request},
    http::request::Parts,
};
use futures_util::StreamExt;
use serde::de::DeserializeOwned;

use crate::{
    Code, Error, Result,
    model::{
        alert::{Labels, SCOPE_LABELS},
        text,
    },
    redaction::Redactor,
};

pub const KIB: usize = 1 << 10;
pub const MAX_FORM: usize = 128 * KIB;
const TIME_TO_SEND: Duration = Duration::from_secs(30);

/// A malformed id is not found, just as an unknown one is.
pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0))
            .map_err(|_| Code::NotFound.because("There is nothing at this address. Check the id in it."))
    }
}

/// A body that has not been read yet, so that a handler can first decide whether to.
pub struct RawBody(pub Body);

impl<S: Send + Sync> FromRequest<S> for RawBody {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        Ok(Self(request.into_body()))
    }
}

impl RawBody {
    pub async fn bytes(self, limit: usize) -> Result<Bytes> {
        self.bytes_with(limit, |_| Ok(())).await
    }

    /// `admit` is asked before each part is kept, with its size.
    pub async fn bytes_with(self, limit: usize, mut admit: impl FnMut(usize) -> Result<()>) -> Result<Bytes> {
        let read = async {
            let (mut chunks, mut bytes, mut size) = (self.0.into_data_stream(), Vec::new(), 0);
            // Some surplus is read and dropped: a client that is cut off mid-send never sees the refusal.
            while size <= limit + 32 * KIB * KIB
                && let Some(chunk) = chunks.next().await
            {
                let chunk = chunk.map_err(|_| Code::Invalid.because("The body was cut off. Send it again."))?;
                size += chunk.len();
                if size <= limit {
                    admit(chunk.len())?;
                    bytes.extend_from_slice(&chunk);
                }
            }
            Code::TooLarge
                .unless(size <= limit, format!("The body is larger than {} KiB. Send less at a time.", limit / KIB))?;
            Ok(bytes.into())
        };
        tokio::time::timeout(TIME_TO_SEND, read)
            .await
            .map_err(|_| Code::Unavailable.because("The body took too long to arrive."))?
    }

    /// An empty body is an empty object.
    pub async fn json<T: DeserializeOwned>(self, limit: usize) -> Result<T> {
        parse_json(&self.bytes(limit).await?)
    }
}

pub fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let bytes =
        if bytes.trim_ascii().is_empty() { b"{}" } else { bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes) };
    serde_json::from_slice(bytes).map_err(|error| {
        let code = if error.is_data() { Code::Invalid } else { Code::MalformedJson };
        code.because(format!("The body is not the JSON that was expected: {}.", text::clip(&error.to_string(), 200)))
    })
}

/// A form's fields: from the query for a GET, and otherwise from the body.
#[derive(Debug, Default)]
pub struct Fields(Vec<(String, String)>);

impl<S: Send + Sync> FromRequest<S> for Fields {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        if request.method().is_safe() {
            return Ok(Self::decode(request.uri().query().unwrap_or_default().as_bytes()));
        }
        Ok(Self::decode(&RawBody(request.into_body()).bytes(MAX_FORM).await?))
    }
}

impl Fields {
    pub fn decode(encoded: &[u8]) -> Self {
        let field = |(name, value): (std::borrow::Cow<str>, std::borrow::Cow<str>)| {
            (name.into(), text::storable(&value).replace("\r\n", "\n"))
        };
        Self(url::form_urlencoded::parse(encoded).map(field).collect())
    }

    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(known, _)| known == name).map(|(_, value)| value.trim())
    }

    /// `None` if it is absent or blank.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next().filter(|value| !value.is_empty())
    }

    /// Whether any field whose name begins like this is filled in.
    pub fn has_any(&self, prefix: &str) -> bool {
        self.0.iter().any(|(name, value)| name.starts_with(prefix) && !value.trim().is_empty())
    }

    /// Empty if it is absent.
    pub fn text(&self, name: &str, limit: usize) -> Result<&str> {
        let text = self.get(name).unwrap_or_default();
        Code::Invalid.unless(text.chars().count() <= limit, format!("Shorten the {name} to {limit} characters."))?;
        Ok(text)
    }

    pub fn required_text(&self, name: &str, limit: usize) -> Result<&str> {
        Code::Invalid.unless(self.get(name).is_some(), format!("Fill in the {name}."))?;
        self.text(name, limit)
    }

    pub fn each<T: FromStr<Err: Display + Any>>(&self, name: &str) -> Result<Vec<T>> {
        let parse = |value: &str| {
            value
                .parse()
                .map_err(|fault| Code::Invalid.because(format!("In {name}: {}.", text::why_unreadable(&fault, value))))
        };
        self.all(name).filter(|value| !value.is_empty()).map(parse).collect()
    }

    pub fn optional<T: FromStr<Err: Display + Any>>(&self, name: &str) -> Result<Option<T>> {
        Ok(self.each(name)?.into_iter().next())
    }

    pub fn required<T: FromStr<Err: Display + Any>>(&self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| Code::Invalid.because(format!("Fill in the {name}.")))
    }

    /// The scope labels that are filled in.
    pub fn scope_labels(&self, redactor: &Redactor) -> Labels {
        SCOPE_LABELS
            .into_iter()
            .filter_map(|label| Some((label, redactor.clean(self.get(label)?))))
            .collect::<Labels>()
            .scope()
    }

    /// Where a mute or a grant is to hold, as the fields of `scope.html` say.
    pub fn scope(&self, redactor: &Redactor, default: Breadth) -> Result<Scope> {
        let labels = self.scope_labels(redactor);
        match self.optional("reach")?.unwrap_or(default) {
            Breadth::Everywhere => Ok(Scope::EVERYWHERE),
            Breadth::Exact => Ok(labels.exactly()),
            Breadth::Matching if labels.0.is_empty() => {
                Err(Code::Invalid.because("Name an environment, a cluster or a namespace, or choose everywhere."))
            }
            Breadth::Matching => Ok(Scope(labels.0)),
        }
    }

    /// This query, for another address. A page's place in its list is left out.
    pub fn carried_to(&self, path: &str) -> String {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(
            self.0.iter().filter(|(name, value)| !["cursor", "skip"].contains(&name.as_str()) && !value.is_empty()),
        );
        format!("{path}?{}", query.finish())
    }

    /// Whether this field has this value, for a form that shows it again.
    pub fn is(&self, name: &str, value: impl Display) -> bool {
        self.get(name).is_some_and(|own| own == value.to_string())
    }

    /// The names of the fields that are not among these.
    pub fn unknown(&self, known: &[&str]) -> Vec<String> {
        let unknown = self.0.iter().map(|(name, _)| name).filter(|name| !known.contains(&name.as_str()));
        Vec::from_iter(unknown.map(|name| text::clip(name, 80)).collect::<std::collections::BTreeSet<_>>())
    }

    /// This query, with one field replaced.
    pub fn link_with(&self, name: &str, value: impl Display) -> String {
        let fields = self.with(&[(name, &value.to_string())]);
        format!("?{}", url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields.0).finish())
    }

    /// These fields, with some replaced.
    pub fn with(&self, others: &[(&str, &str)]) -> Self {
        let kept = self.0.iter().filter(|(name, _)| others.iter().all(|(other, _)| other != name)).cloned();
        Self(kept.chain(others.iter().map(|&(name, value)| (name.into(), value.into()))).collect())
    }
}

words! {
    /// How the scope labels of a form are meant.
    pub enum Breadth {
        /// A label that is left blank must be absent.
        Exact = "exact",
        /// A label that is left blank may have any value.
        Matching = "matching",
        Everywhere = "everywhere",
    }
}

impl Breadth {
    pub fn of(scope: &Scope) -> Self {
        match scope.0.len() {
            0 => Self::Everywhere,
            named if named == SCOPE_LABELS.len() => Self::Exact,
            _ => Self::Matching,
        }
    }
}

/// One row of a batch, with the epoch or revision at which it was seen. Written `id:number`.
pub struct Seen<Id>(pub Id, pub u32);

impl<Id: FromStr> FromStr for Seen<Id> {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = |(id, number): (&str, &str)| Some(Self(id.parse().ok()?, number.parse().ok()?));
        text.split_once(':').and_then(read).ok_or("expected an id, a colon and a number")
    }
}
