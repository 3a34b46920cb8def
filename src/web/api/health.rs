//! For load balancers and supervisors.

use axum::extract::State;

use crate::{App, Code, Result};

pub async fn alive() -> &'static str {
    "ok\n"
}

pub async fn ready(State(app): State<App>) -> Result<&'static str> {
    Code::Unavailable.unless(!app.stopping.is_cancelled(), "This server is shutting down.")?;
    app.database.connect().await?.ping().await?;
    Ok("ok\n")
}
