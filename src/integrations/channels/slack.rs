//! Slack's incoming webhooks, which Mattermost also takes.

use anyhow::Context;
use async_trait::async_trait;
use serde_json::{Value, json};

use super::{Carrier, Delivery, Undelivered};
use crate::{
    integrations::http,
    model::{notice::Notice, text},
    settings::Slack,
};

/// What a text object holds.
const MAX_TEXT: usize = 3_000;

#[async_trait]
impl Carrier for Slack {
    async fn deliver(&self, delivery: Delivery<'_>) -> Result<(), Undelivered> {
        http::deliver(delivery.http.post(self.url.reveal()?).json(&message(delivery.notice))).await
    }

    async fn probe(&self) -> anyhow::Result<()> {
        http::reach(&self.url.reveal()?.parse().context("its secret is not a URL")?).await
    }
}

/// An alert's words are escaped and never read as markup, so `<!channel>` in one pings nobody.
pub(super) fn message(notice: &Notice) -> Value {
    let plain =
        |text: &str| json!({"type": "section", "text": {"type": "plain_text", "text": escape(text), "emoji": false}});
    let detail = notice.in_full();
    let mut blocks = vec![plain(&notice.headline), plain(&detail)];
    if !notice.link.is_empty() {
        let link = format!("<{}|{}>", notice.link, notice.link_words());
        blocks.push(json!({"type": "section", "text": {"type": "mrkdwn", "text": link, "verbatim": true}}));
    }
    // Mattermost ignores blocks. Slack shows this only in a notification, and refuses an edit with over 4,000 characters.
    let whole = [inert(&notice.headline, 500), inert(&detail, MAX_TEXT), notice.link.clone()].join("\n");
    json!({"text": whole.trim_end(), "mrkdwn": false, "blocks": blocks})
}

/// Mattermost reads `@name` as a mention, and `[words](url)` as a link or an image, whatever `mrkdwn` says. A space of
/// no width breaks both, and a reader does not see it.
fn inert(text: &str, limit: usize) -> String {
    text::clip(&escape(text).replace('@', "@\u{200b}").replace("](", "]\u{200b}("), limit)
}

fn escape(text: &str) -> String {
    text::clip(&text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"), MAX_TEXT)
}
