//! `witness`: runs on a machine that the server's operators do not control.

use std::{
    collections::BTreeSet,
    net::{IpAddr, Ipv4Addr},
    path::PathBuf,
};

use anyhow::{Result, ensure};
use authority::log::{Key, KeyKind};
use clap::Args;

use crate::{
    model::{clock::Clock, serving},
    server, witness,
    witness::Logs,
};

#[derive(Args)]
#[command(after_help = "Example:\n  countersign witness --trust trust.json --name audit.example.com --listen 0.0.0.0")]
pub struct Witness {
    /// Follow the log that this trust file names. It is read again at each request
    #[arg(long, value_name = "FILE", required_unless_present = "log")]
    trust: Vec<PathBuf>,
    /// Follow any other log, by its verifier key
    #[arg(long, value_name = "KEY")]
    log: Vec<Key>,
    /// Holds the witness's key, and what it has seen. Never put back an older copy
    #[arg(long, value_name = "DIR", default_value = ".countersign-witness")]
    folder: PathBuf,
    /// What reports call this witness. It is fixed at the first start
    #[arg(long)]
    name: Option<String>,
    /// The address to listen on
    #[arg(long, value_name = "IP", default_value_t = Ipv4Addr::LOCALHOST.into())]
    listen: IpAddr,
    /// The port to listen on; 0 takes any free one
    #[arg(long, default_value_t = 8751)]
    port: u16,
}

impl Witness {
    pub async fn run(self) -> Result<()> {
        ensure!(self.log.iter().all(|key| key.kind == KeyKind::Log), "--log takes a log's key, and not a witness's.");
        let (stop, listener) = (server::interrupted()?, serving::listen((self.listen, self.port).into()).await?);
        let logs = Logs { trust_files: self.trust, keys: self.log };
        let names = BTreeSet::from_iter(logs.all()?.into_iter().map(|key| key.name));
        let witness = witness::Witness::open(&self.folder, self.name.as_deref(), logs, Clock::default())?;

        let url = format!("http://{}", listener.local_addr()?);
        names.iter().for_each(|name| println!("Following {name}, at {url}{}", witness::checkpoint_path(name)));
        println!("Add this to the server's settings, with the address by which it reaches this machine:\n");
        println!("[witnesses.audit]\nurl = \"{url}\"\nkey = \"{}\"", witness.key);
        serving::serve(listener, witness.into_router(), stop).await;
        Ok(())
    }
}
