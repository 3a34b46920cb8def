//! Asks a witness to cosign, by c2sp.org/tlog-witness.

use anyhow::{Context, Result, bail, ensure};
use authority::log::{Addition, MAX_NOTE_BYTES, Note, NoteSignature};
use reqwest::{Client, StatusCode};

use super::http;
use crate::settings::Witness;

pub enum Answer {
    Cosigned(NoteSignature),
    /// It last cosigned this size, and not the one that it was told.
    HasSeen(u64),
    /// The log does not begin with the one that it has seen.
    Inconsistent,
}

pub async fn add_checkpoint(http: &Client, witness: &Witness, addition: &Addition) -> Result<Answer> {
    let url = format!("{}/add-checkpoint", witness.url.as_str().trim_end_matches('/'));
    let response = http::send(http.post(url).body(addition.to_string())).await?;
    let status = response.status();
    let body = String::from_utf8_lossy(&http::read(response, MAX_NOTE_BYTES).await?).into_owned();
    match status {
        StatusCode::OK => cosignature(witness, &addition.note, &body).map(Answer::Cosigned),
        StatusCode::CONFLICT => body.trim().parse().map(Answer::HasSeen).context("it answered 409 with no size"),
        StatusCode::UNPROCESSABLE_ENTITY => Ok(Answer::Inconsistent),
        StatusCode::NOT_FOUND => bail!("it does not know this log. Give it a new trust file, or check its url"),
        StatusCode::FORBIDDEN => bail!("it does not know the signing key. Give it a new trust file"),
        _ => bail!("it answered {status}"),
    }
}

/// A witness may sign with several keys. One that does not hold is never kept, since it would fail every proof.
fn cosignature(witness: &Witness, note: &Note, body: &str) -> Result<NoteSignature> {
    let mut lines = body.lines().filter_map(|line| line.parse::<NoteSignature>().ok());
    let theirs = lines.find(|line| witness.key.is_named_by(line));
    let theirs = theirs.context("it signed with another key than the one in the settings")?;
    let mut cosigned = note.clone();
    cosigned.signatures = vec![theirs.clone()];
    ensure!(cosigned.cosigned_at(&witness.key).is_ok(), "its cosignature is wrong");
    Ok(theirs)
}
