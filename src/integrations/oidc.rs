//! Sign-in through an OpenID Connect provider: the code flow, with PKCE.

use anyhow::{Context, Result};
use authority::Bytes;
use openidconnect::{
    AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest,
    HttpResponse, IssuerUrl, Nonce, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, TokenResponse,
    core::{CoreAuthenticationFlow, CoreClient, CoreProviderMetadata},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::http;
use crate::settings::Oidc;

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

pub struct Provider<'a> {
    settings: &'a Oidc,
    client: Client,
    http: reqwest::Client,
}

/// What the browser's session keeps while the person is away at the provider.
#[derive(Serialize, Deserialize)]
pub struct Pending {
    pub state: String,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
}

/// Who the provider says has signed in.
#[derive(Debug)]
pub struct Claims {
    /// With the issuer, since another provider may use the same subject.
    pub subject: String,
    pub name: String,
    pub verified_email: Option<String>,
    pub groups: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
struct Unreachable(anyhow::Error);

impl<'a> Provider<'a> {
    /// Asks for its endpoints and keys anew each time, so that rotated keys need no restart.
    pub async fn discover(settings: &'a Oidc, http: &reqwest::Client, redirect_to: String) -> Result<Self> {
        let (http, transport) = (http.clone(), http.clone());
        let transport = move |request| exchange(transport.clone(), request);
        let metadata =
            CoreProviderMetadata::discover_async(IssuerUrl::new(settings.issuer.clone())?, &transport).await?;
        let secret =
            settings.client_secret.as_ref().map(|secret| secret.reveal().map(ClientSecret::new)).transpose()?;
        let client = CoreClient::from_provider_metadata(metadata, ClientId::new(settings.client_id.clone()), secret);
        Ok(Self { settings, client: client.set_redirect_uri(RedirectUrl::new(redirect_to)?), http })
    }

    pub fn begin(&self) -> (Url, Pending) {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let request = self.client.authorize_url(
            CoreAuthenticationFlow::AuthorizationCode,
            CsrfToken::new_random,
            Nonce::new_random,
        );
        let scopes = self.settings.scopes.iter().cloned().map(Scope::new);
        let (url, state, nonce) = request.add_scopes(scopes).set_pkce_challenge(challenge).url();
        (url, Pending { state: state.into_secret(), nonce, verifier })
    }

    pub async fn finish(&self, pending: Pending, code: String) -> Result<Claims> {
        let http = self.http.clone();
        let transport = move |request| exchange(http.clone(), request);
        let request = self.client.exchange_code(AuthorizationCode::new(code))?.set_pkce_verifier(pending.verifier);
        let tokens = request.request_async(&transport).await?;
        let token = tokens.id_token().context("the provider sent no ID token")?;
        let subject = token.claims(&self.client.id_token_verifier(), &pending.nonce)?.subject().as_str();

        // The name of the groups claim is a setting, so the token, now verified, is read again as plain JSON.
        let payload: Bytes = token.to_string().split('.').nth(1).unwrap_or_default().parse()?;
        let claims: Value = serde_json::from_slice(&payload)?;
        let text = |name: &str| claims[name].as_str().filter(|text| !text.trim().is_empty()).map(String::from);
        let groups = match &claims[&self.settings.groups_claim] {
            Value::Array(groups) => groups.iter().filter_map(Value::as_str).map(String::from).collect(),
            single => single.as_str().map(String::from).into_iter().collect(),
        };
        Ok(Claims {
            subject: format!("{} {subject}", self.settings.issuer),
            name: text("name").or(text("preferred_username")).or(text("email")).unwrap_or(subject.into()),
            verified_email: text("email").filter(|_| claims["email_verified"] == true),
            groups,
        })
    }
}

async fn exchange(client: reqwest::Client, request: HttpRequest) -> Result<HttpResponse, Unreachable> {
    let answer = async {
        let response = client.execute(request.try_into()?).await?;
        let (status, headers) = (response.status(), response.headers().clone());
        let mut answer = HttpResponse::new(http::read(response, 1 << 20).await?);
        (*answer.status_mut(), *answer.headers_mut()) = (status, headers);
        Ok(answer)
    };
    answer.await.map_err(Unreachable)
}
