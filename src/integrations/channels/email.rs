//! Email over SMTP.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use lettre::{
    AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor,
    address::Envelope,
    message::{Mailbox, header::ContentType},
    transport::smtp::{
        client::{Tls, TlsParameters},
        extension::ClientId,
    },
};

use super::{Carrier, Delivery, Undelivered};
use crate::{
    integrations::http::PATIENCE,
    model::{notice::Notice, text},
    settings::Email,
};

fn transport(settings: &Email) -> Result<AsyncSmtpTransport<Tokio1Executor>> {
    let url = &settings.smtp_url.reveal()?;
    // The URL holds a password, so no error may repeat it.
    let read = url::Url::parse(url).ok().zip(AsyncSmtpTransport::<Tokio1Executor>::from_url(url).ok());
    let (url, mut builder) =
        read.context("smtp_url must be like smtps://user:password@host or smtp://user:password@host:587")?;
    if url.scheme() == "smtp" && !url.query_pairs().any(|(name, _)| name == "tls") {
        let tls = TlsParameters::builder(url.host_str().unwrap_or_default().trim_matches(['[', ']']).into());
        builder = builder.tls(match url.password() {
            Some(_) => Tls::Required(tls.build()?),
            // Such a relay often signs its own certificate. As RFC 7435 says, that still beats sending in clear.
            None => Tls::Opportunistic(tls.dangerous_accept_invalid_certs(true).build()?),
        });
    }
    // A path in the URL is the name to greet with.
    if url.path().len() <= 1 {
        builder = builder.hello_name(greeting(mailbox(&settings.from)?.email.domain()));
    }
    Ok(builder.timeout(Some(PATIENCE)).build())
}

/// Google's relay refuses a loopback address or `localhost`, and Postfix is often set to refuse a name with no dot,
/// which is what a container has.
fn greeting(sender_domain: &str) -> ClientId {
    ClientId::Domain(match ClientId::default() {
        ClientId::Domain(host) if host.starts_with("localhost") => format!("countersign.{sender_domain}"),
        ClientId::Domain(host) if host.contains('.') => host,
        ClientId::Domain(host) => format!("{host}.{sender_domain}"),
        _ => format!("countersign.{sender_domain}"),
    })
}

fn mailbox(written: &str) -> Result<Mailbox> {
    written.parse().with_context(|| format!("{written:?} is not an email address"))
}

#[async_trait]
impl Carrier for Email {
    async fn probe(&self) -> Result<()> {
        ensure!(transport(self)?.test_connection().await?, "the SMTP server does not answer");
        Ok(())
    }

    async fn deliver(&self, Delivery { id, notice, recipient, .. }: Delivery<'_>) -> Result<(), Undelivered> {
        // What is meant for one person goes to them alone, if their address is known.
        let own = notice.person.as_ref().and_then(|person| person.email.clone());
        let to = own.map_or_else(|| self.to.clone(), |address| vec![address]);
        let message = compose(&self.from, &to, recipient, id, notice)
            .map_err(|error| Undelivered { retry_after: None, ..error.into() })?;
        let transport = transport(self)?;
        let sent = tokio::time::timeout(PATIENCE * 2, transport.send(message)).await;
        let Err(error) = sent.context("The SMTP server did not answer")? else { return Ok(()) };

        // The library stops at the first recipient that is refused, before anyone has been sent the message.
        let may_be_about_one = error.status().is_some() && recipient.is_none() && to.len() > 1;
        let try_each = if may_be_about_one { to } else { Vec::new() };
        let retry_after = (!error.is_permanent()).then_some(Duration::ZERO);
        Err(Undelivered { reason: error.to_string(), retry_after, try_each })
    }
}

/// Its headers name everyone, even when it goes to `only` one of them.
fn compose(from: &str, to: &[String], only: Option<&str>, id: &str, notice: &Notice) -> Result<Message> {
    let mut message = Message::builder().from(mailbox(from)?).message_id(Some(format!("<{id}@countersign>")));
    for recipient in to {
        message = message.to(mailbox(recipient)?);
    }
    if let Some(recipient) = only {
        ensure!(to.iter().any(|listed| listed == recipient), "The channel no longer lists {recipient}");
        message = message.envelope(Envelope::new(Some(mailbox(from)?.email), vec![mailbox(recipient)?.email])?);
    }
    // Left as it is, `=?` would start an encoded word that the reader's program decodes.
    let subject = text::one_line(&notice.headline).replace("=?", "= ?");
    let body = format!("{}\n\n{}\n\n{}\n", notice.headline, notice.in_full(), notice.link);
    Ok(message.subject(subject).header(ContentType::TEXT_PLAIN).body(body)?)
}
