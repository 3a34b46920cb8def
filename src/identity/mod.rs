//! Who someone is: invitations, passkeys, single sign-on and tokens.

pub mod administer;
pub mod enrol;
pub mod sign_in;

use authority::{Digest, Role, roster::TokenScope};

use crate::{
    App, Code, Result,
    store::{
        Db, people,
        tokens::{self, Token},
    },
    text,
    workflow::Principal,
};

/// The token with this hash, if it can be used now for one of `scopes`.
pub async fn token(app: &App, hash: Digest, scopes: &[TokenScope]) -> Result<Token> {
    let server = app.clone();
    let look_up = async move |hashes: Vec<_>| tokens::by_hashes(&server.database.connect().await?, &hashes).await;
    let token = app.token_lookups.ask(hash, look_up).await?.ok_or_else(|| {
        Code::Unauthenticated.because("That token is not known here. Make one with: countersign token create")
    })?;
    if let Some(fault) = token.fault(app.clock.now()) {
        return Err(
            Code::Unauthenticated.because(format!("That token is {fault}. Ask an administrator for a new one."))
        );
    }
    let message =
        format!("This token has the scope {}. Use one with the scope: {}.", token.reach.scope, text::list(scopes));
    Code::Forbidden.unless(scopes.contains(&token.reach.scope), message)?;
    Ok(token)
}

/// For a call that has been waiting: whether the credential that it began with is still good.
pub async fn check_again(app: &App, db: &Db, agent: &Principal) -> Result<()> {
    let fault = match (&agent.token, agent.person) {
        (Some((id, _)), _) => tokens::get(db, agent.tenant, *id).await?.fault(app.clock.now()),
        (None, Some(host)) => {
            (!people::get(db, agent.tenant, host).await?.holds(Role::Operator)).then_some("no operator's any more")
        }
        (None, None) => None,
    };
    fault.map_or(Ok(()), |fault| {
        Err(Code::Unauthenticated.because(format!("That credential is {fault}. Ask an administrator.")))
    })
}
