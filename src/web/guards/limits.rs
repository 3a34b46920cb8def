//! Limits on what can be asked of one server.

use std::{
    net::{IpAddr, Ipv6Addr, SocketAddr},
    num::NonZero,
    sync::Arc,
    time::Duration,
};

use authority::Digest;
use axum::{
    extract::{ConnectInfo, FromRequestParts},
    http::request::Parts,
};
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{Code, Error, Result, web::App, workflow::Workflow};

const SIGN_INS_A_MINUTE: NonZero<u32> = NonZero::new(60).unwrap();
/// For each token that reads or calls tools. A model makes a call or two a second.
const CALLS_A_SECOND: NonZero<u32> = NonZero::new(200).unwrap();
const CALLS_IN_A_BURST: NonZero<u32> = NonZero::new(2_000).unwrap();
const REMEMBERED_CALLERS: usize = 10_000;
/// Of the groups of alerts that are being received or stored.
const ALERT_BYTES_AT_ONCE: usize = 512 << 20;
/// Enough to keep two cores busy while some wait for their commits, and far fewer than the pool's connections, so that
/// a storm of alerts leaves room for an approval.
const BATCHES_AT_ONCE: usize = 4;
const TIME_IN_LINE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Limits {
    sign_ins: Arc<DefaultKeyedRateLimiter<IpAddr>>,
    calls: Arc<DefaultKeyedRateLimiter<Digest>>,
    batches: Arc<Semaphore>,
    alert_bytes: Arc<Semaphore>,
}

/// The memory that one group of alerts takes, until this is dropped.
pub struct Held(OwnedSemaphorePermit);

impl Held {
    pub fn more(&mut self, bytes: usize) -> Result<()> {
        let more = self.0.semaphore().clone().try_acquire_many_owned(bytes as u32).map_err(|_| overloaded())?;
        self.0.merge(more);
        Ok(())
    }
}

/// It is a 503, the only refusal that Alertmanager retries.
fn overloaded() -> Error {
    Code::Unavailable.because("Too many alerts are arriving at once. Send these again.")
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            sign_ins: Arc::new(RateLimiter::keyed(Quota::per_minute(SIGN_INS_A_MINUTE))),
            calls: Arc::new(RateLimiter::keyed(Quota::per_second(CALLS_A_SECOND).allow_burst(CALLS_IN_A_BURST))),
            batches: Arc::new(Semaphore::new(BATCHES_AT_ONCE)),
            alert_bytes: Arc::new(Semaphore::new(ALERT_BYTES_AT_ONCE)),
        }
    }
}

impl Limits {
    /// It goes by the token's hash, so a refusal costs the database nothing.
    pub(super) fn count_call(&self, token: Digest) -> Result<()> {
        if self.calls.len() > REMEMBERED_CALLERS {
            self.calls.retain_recent();
        }
        let too_fast =
            |_| Code::RateLimited.because(format!("A token may make {CALLS_A_SECOND} requests a second. Slow down."));
        self.calls.check_key(&token).map_err(too_fast)
    }

    pub fn hold_alerts(&self) -> Held {
        Held(self.alert_bytes.clone().try_acquire_many_owned(0).expect("it is never closed"))
    }

    pub async fn admit_alerts(&self) -> Result<OwnedSemaphorePermit> {
        let admitted =
            tokio::time::timeout(TIME_IN_LINE, self.batches.clone().acquire_owned()).await.ok().and_then(Result::ok);
        admitted.ok_or_else(overloaded)
    }
}

/// A step of signing in or of taking an invitation, counted against the caller's address.
pub struct Throttled;

impl FromRequestParts<App> for Throttled {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let limiter = &parts.extensions.get::<Limits>().expect("the router adds them").sign_ins;
        if limiter.len() > REMEMBERED_CALLERS {
            limiter.retain_recent();
        }
        Code::RateLimited.unless(
            limiter.check_key(&address(&app.workflow, parts)).is_ok(),
            "Too many tries from your address. Wait a minute.",
        )?;
        Ok(Self)
    }
}

fn address(workflow: &Workflow, parts: &Parts) -> IpAddr {
    // Only the last entry was written by our own proxy.
    let forwarded = || {
        parts
            .headers
            .get_all("x-forwarded-for")
            .iter()
            .next_back()?
            .to_str()
            .ok()?
            .rsplit(',')
            .next()?
            .trim()
            .parse()
            .ok()
    };
    let peer = parts.extensions.get::<ConnectInfo<SocketAddr>>().expect("the server adds it").ip();
    match workflow.settings.behind_proxy.then(forwarded).flatten().unwrap_or(peer).to_canonical() {
        // One machine has a whole /64 to choose from.
        IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into(),
        ip => ip,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bodies_that_stall_hold_a_bounded_memory_and_give_it_back() {
        let limits = Limits::default();
        let (mut stalled, mut next) = (limits.hold_alerts(), limits.hold_alerts());
        assert!(stalled.more(ALERT_BYTES_AT_ONCE).is_ok() && next.more(1).is_err());
        drop(stalled);
        assert!(next.more(1).is_ok());
    }

    #[test]
    fn a_token_that_calls_without_pause_is_refused_and_no_other() {
        let (limits, [flooding, other]) = (Limits::default(), ["a", "b"].map(crate::model::random::hash));
        let admitted = (0..100_000).take_while(|_| limits.count_call(flooding).is_ok()).count();
        assert!((2_000..100_000).contains(&admitted), "{admitted}");
        assert!(limits.count_call(other).is_ok());
    }
}
