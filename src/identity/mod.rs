//! Who someone is: invitations, passkeys, single sign-on and tokens.

pub mod administer;
pub mod enrol;
pub mod sign_in;

use authority::{Digest, roster::TokenScope};

use crate::{
    App, Code, Result,
    store::tokens::{self, Token},
    text,
};

/// The token with this hash, if it can be used now for one of `scopes`.
pub async fn token(app: &App, hash: Digest, scopes: &[TokenScope]) -> Result<Token> {
    let token = tokens::by_hash(&app.database.connect().await?, hash).await?;
    let token = token.ok_or_else(|| {
        Code::Unauthenticated.because("That token is not known here. Make one with: countersign token create")
    })?;
    if let Some(fault) = token.fault(app.clock.now()) {
        return Err(
            Code::Unauthenticated.because(format!("That token is {fault}. Ask an administrator for a new one."))
        );
    }
    let message = format!("This is an {} token. Use one with the scope: {}.", token.scope, text::list(scopes));
    Code::Forbidden.unless(scopes.contains(&token.scope), message)?;
    Ok(token)
}
