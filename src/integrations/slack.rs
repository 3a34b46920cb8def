//! Slack's incoming webhooks.

use serde_json::{Value, json};

use crate::{notice::Notice, text};

/// Escaping can make text five times as long, and a text object holds 3,000 characters.
const MAX_TEXT: usize = 600;

/// An alert's words are escaped and never read as markup, so `<!channel>` in one pings nobody.
pub(super) fn message(notice: &Notice) -> Value {
    let plain =
        |text: &str| json!({"type": "section", "text": {"type": "plain_text", "text": escape(text), "emoji": false}});
    let link = format!("<{}|Open in Countersign>", notice.link);
    json!({
        "text": escape(&notice.headline),
        "mrkdwn": false,
        "blocks": [
            plain(&notice.headline),
            plain(&notice.detail),
            {"type": "section", "text": {"type": "mrkdwn", "text": link, "verbatim": true}},
        ],
    })
}

fn escape(text: &str) -> String {
    text::clip(text, MAX_TEXT).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
