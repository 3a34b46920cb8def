//! Microsoft Teams, through a workflow that posts the Adaptive Card which its webhook receives.

use anyhow::Context;
use async_trait::async_trait;
use serde_json::{Value, json};

use super::{Carrier, Delivery, Undelivered};
use crate::{
    integrations::http,
    model::{notice::Notice, text},
    settings::Teams,
};

/// With these, and the limits of a fact, a card stays under the 28 KB that Teams takes, in any script.
const MAX_HEADLINE: usize = 500;
const MAX_DETAIL: usize = 1_500;

#[async_trait]
impl Carrier for Teams {
    async fn deliver(&self, delivery: Delivery<'_>) -> Result<(), Undelivered> {
        let card = json!({"contentType": "application/vnd.microsoft.card.adaptive", "content": card(delivery.notice)});
        http::deliver(delivery.http.post(self.url.reveal()?).json(&json!({"type": "message", "attachments": [card]})))
            .await
    }

    async fn probe(&self) -> anyhow::Result<()> {
        http::reach(&self.url.reveal()?.parse().context("its secret is not a URL")?).await
    }
}

/// A text block or a fact set would read an alert's words as Markdown, so everything is a text run, which does not.
fn card(notice: &Notice) -> Value {
    let run = |text: &str, weight| json!({"type": "TextRun", "text": text, "weight": weight});
    let line = |runs: &[Value]| json!({"type": "RichTextBlock", "inlines": runs});
    let mut body = vec![
        line(&[run(&text::clip(&notice.headline, MAX_HEADLINE), "Bolder")]),
        line(&[run(&text::clip(&notice.detail, MAX_DETAIL), "Default")]),
    ];
    body.extend(
        notice
            .facts
            .iter()
            .map(|fact| line(&[run(&format!("{}: ", fact.name), "Bolder"), run(&fact.value, "Default")])),
    );
    let link = (!notice.link.is_empty())
        .then(|| json!({"type": "Action.OpenUrl", "title": notice.link_words(), "url": notice.link}));
    json!({
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard", "version": "1.4",
        "msteams": {"width": "Full"}, "body": body, "actions": Vec::from_iter(link),
    })
}
