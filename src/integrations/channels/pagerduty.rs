//! Pages through PagerDuty Events v2.

use async_trait::async_trait;
use serde_json::{Value, json};
use url::Url;

use super::{Carrier, Delivery, Undelivered};
use crate::{
    integrations::http,
    model::{
        notice::{Notice, Occasion},
        random, text,
    },
    settings::PagerDuty,
};

#[async_trait]
impl Carrier for PagerDuty {
    /// An incident's notices go to its first page, unless they have a page of their own.
    async fn deliver(&self, Delivery { http: client, notice, page, .. }: Delivery<'_>) -> Result<(), Undelivered> {
        let routing_key = &self.routing_key.reveal()?;
        // The headline names what the notice is about, so that one token's open page does not swallow another's.
        let about_countersign = format!("countersign/{}/{}", notice.occasion, random::hash(&notice.headline).short());
        let first = notice.incident.map_or(about_countersign, |incident| incident.to_string());
        let resolve = |key: &str| json!({"routing_key": routing_key, "event_action": "resolve", "dedup_key": key});
        let events = match page {
            _ if notice.occasion != Occasion::Settled => vec![trigger(routing_key, page.unwrap_or(&first), notice)],
            Some(page) => vec![resolve(page)],
            // An incident that release 0.1.0 escalated has a page under the second key.
            None => vec![resolve(&first), resolve(&format!("{first}/escalation"))],
        };
        for event in events {
            http::deliver(client.post(url(self)).json(&event)).await?;
        }
        Ok(())
    }

    async fn probe(&self) -> anyhow::Result<()> {
        self.routing_key.reveal()?;
        http::reach(&url(self).parse()?).await
    }
}

fn url(settings: &PagerDuty) -> &str {
    settings.url.as_ref().map_or("https://events.pagerduty.com/v2/enqueue", Url::as_str)
}

fn trigger(routing_key: &str, dedup_key: &str, notice: &Notice) -> Value {
    json!({
        "routing_key": routing_key, "event_action": "trigger", "dedup_key": dedup_key,
        "client": "Countersign", "client_url": notice.link,
        "links": [{"href": notice.link, "text": "Open in Countersign"}],
        "payload": {
            "summary": text::clip(&notice.headline, 1_024), "source": "countersign", "component": notice.service,
            "severity": notice.severity, "custom_details": {"detail": notice.in_full()},
        },
    })
}
