//! Takes HTTP connections, and lets none of them hold on to a place for nothing.

use std::{net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use axum::{Extension, Router, extract::ConnectInfo};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
    service::TowerToHyperService,
};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    task::JoinSet,
    time::sleep,
};
use tower_layer::Layer;

/// How long a connection may take to send a request's head, or stand idle between two. It is above the minute for which
/// load balancers keep an idle connection, or one of them would now and then send into a connection that is closing.
pub const TIME_TO_ASK: Duration = Duration::from_secs(75);
/// A new connection has no such reason to be silent.
pub const TIME_TO_BEGIN: Duration = Duration::from_secs(10);
const MOST_CONNECTIONS: u64 = 10_000;
/// The files that are kept for the database, outgoing requests and the like.
const OTHER_FILES: u64 = 256;

pub async fn listen(address: SocketAddr) -> Result<TcpListener> {
    let listener = TcpListener::bind(address).await;
    listener.with_context(|| format!("Cannot listen on {address}. Stop what uses it, or choose another --port"))
}

/// Serves until `stop`, and then finishes the requests that are under way. Dropping it cuts them off.
pub async fn serve(mut listener: TcpListener, router: Router, stop: impl Future<Output = ()>) {
    let places = Arc::new(Semaphore::new(room_for_connections()));
    let (graceful, mut connections, mut stop) = (GracefulShutdown::new(), JoinSet::new(), pin!(stop));
    let (closing, is_closing) = tokio::sync::watch::channel(());
    loop {
        // While every place is taken, new connections wait in the system's queue.
        let accept = async {
            let place = places.clone().acquire_owned().await;
            (place, axum::serve::Listener::accept(&mut listener).await)
        };
        let (place, (stream, peer)) = tokio::select! { accepted = accept => accepted, () = &mut stop => break };
        while connections.try_join_next().is_some() {}
        let service = TowerToHyperService::new(Extension(ConnectInfo(peer)).layer(router.clone()));
        let (watcher, mut is_closing) = (graceful.watcher(), is_closing.clone());
        connections.spawn(async move {
            if tokio::select! { () = begins(&stream) => true, () = sleep(TIME_TO_BEGIN) => false, _ = is_closing.changed() => false } {
                let mut http = http1::Builder::new();
                http.timer(TokioTimer::new()).header_read_timeout(TIME_TO_ASK);
                let _ = watcher.watch(http.serve_connection(TokioIo::new(stream), service)).await;
            }
            drop(place);
        });
    }
    drop((listener, closing));
    graceful.shutdown().await;
}

async fn begins(stream: &TcpStream) {
    let _ = (stream.set_nodelay(true), stream.peek(&mut [0]).await);
}

/// Raises the limit on open files as far as is needed and allowed, since it is often only 1,024.
fn room_for_connections() -> usize {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap_or((1_024, 1_024));
    let wanted = hard.min(MOST_CONNECTIONS + OTHER_FILES).max(soft);
    let files = setrlimit(Resource::RLIMIT_NOFILE, wanted, hard).map_or(soft, |()| wanted);
    files.saturating_sub(OTHER_FILES).clamp(OTHER_FILES / 4, MOST_CONNECTIONS) as usize
}
