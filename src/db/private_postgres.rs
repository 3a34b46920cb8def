//! Runs the installed Postgres on a folder of our own, for those who have no database to offer.
//!
//! It must not outlive us even if we are killed, and must start again after anything. So a shell
//! holds a pipe from this process and stops Postgres when the pipe closes, and every Postgres
//! process inherits a lock on the folder: once we hold that lock, none of them is left. If it
//! dies while we run, as on a full disk, it is started again until it stays up.

use std::{
    env, fs,
    fs::File,
    io::{Read, Seek, SeekFrom},
    net::{Ipv4Addr, TcpListener},
    os::unix::fs::chown,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use nix::unistd::{Uid, User};
use tokio::{
    process::{Child, Command},
    sync::oneshot,
    task::JoinHandle,
    time::{sleep, timeout},
};

use super::Address;
use crate::model::{files, random};

const OWNER: &str = "countersign_owner";
const RUNTIME: &str = "countersign";
const PATIENCE: Duration = Duration::from_secs(120);
const START_AGAIN: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(20);

/// Runs its arguments until standard input closes. Standard output is the locked folder; it moves
/// to descriptor 8, which is inherited.
const WATCHDOG: &str = r#"
    exec 8<&1 9<&0 1>&2
    "$@" 9<&- &
    child=$!
    { read -r _ <&9; kill -INT "$child"; } 8<&- &
    wait "$child"; status=$?
    kill "$!"
    exit "$status""#;

pub struct PrivatePostgres {
    port: u16,
    password: String,
    programs: PathBuf,
    /// `None` if another Countersign runs it.
    running: Option<Running>,
}

struct Running {
    /// Dropping it stops Postgres.
    leash: oneshot::Sender<()>,
    supervisor: JoinHandle<()>,
    /// Ours on the data folder.
    _claim: File,
}

impl PrivatePostgres {
    pub async fn start(data_dir: &Path) -> Result<Self> {
        let Some(claim) = claim(data_dir)? else {
            bail!("Another Countersign is using {}. Stop it, or choose another --data-dir.", data_dir.display());
        };
        Self::run(data_dir, claim).await
    }

    /// For a command: uses the Postgres of a server that runs on this folder, or else starts it.
    pub async fn start_or_join(data_dir: &Path) -> Result<Self> {
        if let Some(claim) = claim(data_dir)? {
            return Self::run(data_dir, claim).await;
        }
        let folder = data_dir.join("postgres");
        let pid_file = fs::read_to_string(folder.join("data/postmaster.pid")).unwrap_or_default();
        let port = pid_file.lines().nth(3).and_then(|port| port.parse().ok());
        let port =
            port.context("Another Countersign is starting or stopping on this data folder. Try again in a moment.")?;
        Ok(Self {
            port,
            password: files::read_text(&folder.join("password"))?,
            programs: find_programs(&folder)?,
            running: None,
        })
    }

    async fn run(data_dir: &Path, claim: File) -> Result<Self> {
        let cluster = Cluster::take(&data_dir.join("postgres")).await?;
        let password = cluster.password()?;
        if !cluster.folder.join("data").exists() {
            cluster.initialise().await?;
        }
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let mut postgres = Self { port, password, programs: cluster.programs.clone(), running: None };
        let (address, (leash, let_go)) = (Address::parse(&postgres.owner_url("postgres"), None)?, oneshot::channel());
        let server = cluster.serve(port, &address).await?;
        let supervisor = tokio::spawn(supervise(server, cluster.folder, port, address, let_go));
        postgres.running = Some(Running { leash, supervisor, _claim: claim });
        Ok(postgres)
    }

    pub fn owner_url(&self, database: &str) -> String {
        format!("postgres://{OWNER}:{}@127.0.0.1:{}/{database}", self.password, self.port)
    }

    pub fn runtime_url(&self, database: &str) -> String {
        format!("postgres://{RUNTIME}:{}@127.0.0.1:{}/{database}", random::hash(&self.password), self.port)
    }

    /// Creates the database and the runtime role, if they are missing.
    pub async fn provide(&self, database: &str) -> Result<()> {
        let client = Address::parse(&self.owner_url("postgres"), None)?.connect().await?;
        client.batch_execute("select pg_advisory_lock(0)").await?;
        if client.query_opt("select from pg_roles where rolname = $1", &[&RUNTIME]).await?.is_none() {
            client
                .batch_execute(&format!("create role {RUNTIME} login password '{}'", random::hash(&self.password)))
                .await?;
        }
        if client.query_opt("select from pg_database where datname = $1", &[&database]).await?.is_none() {
            let name: String = client.query_one("select quote_ident($1)", &[&database]).await?.get(0);
            client.batch_execute(&format!("create database {name}")).await?;
        }
        Ok(())
    }

    /// A consistent copy, in a form that this and any later version of Postgres can load.
    pub async fn dump(&self, database: &str, to: &Path) -> Result<()> {
        self.client("pg_dump", database, &["--format=custom", "--compress=0", "--file"], to).await
    }

    pub async fn load(&self, database: &str, dump: &Path) -> Result<()> {
        self.provide(database).await?;
        self.client("pg_restore", database, &["--single-transaction", "--no-owner", "--no-privileges"], dump).await
    }

    async fn client(&self, program: &str, database: &str, options: &[&str], file: &Path) -> Result<()> {
        let mut command = Command::new(self.programs.join(program));
        command.arg(format!("--dbname=postgres://{OWNER}@127.0.0.1:{}/{database}", self.port)).args(options).arg(file);
        // In an argument, any user could read the password.
        let ran = command.env("PGPASSWORD", &self.password).output().await;
        let output = ran.with_context(|| format!("Cannot run {program} from {}", self.programs.display()))?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(())
    }

    /// Returns once Postgres has gone. Dropping this stops it too, but does not wait.
    pub async fn stop(self) {
        if let Some(Running { leash, supervisor, _claim }) = self.running {
            drop(leash);
            let _ = supervisor.await;
        }
    }
}

/// It comes back on the same port, so that every connection finds it again.
async fn supervise(mut server: Child, folder: PathBuf, port: u16, address: Address, mut let_go: oneshot::Receiver<()>) {
    loop {
        // Waiting would close the pipe.
        let pipe = server.stdin.take();
        tokio::select! {
            _ = server.wait() => tracing::error!("the private Postgres has stopped, and is being started again:\n{}", log(&folder)),
            _ = &mut let_go => {
                drop(pipe);
                return drop(server.wait().await);
            }
        }
        let start_again = async {
            let mut is_told = false;
            loop {
                match async { Cluster::take(&folder).await?.serve(port, &address).await }.await {
                    Ok(server) => return server,
                    Err(error) if !is_told => {
                        tracing::error!("it cannot start yet, and is tried every few seconds: {error:#}");
                    }
                    Err(_) => {}
                }
                is_told = true;
                sleep(START_AGAIN).await;
            }
        };
        server = tokio::select! { server = start_again => server, _ = &mut let_go => return };
        tracing::warn!("the private Postgres is running again");
    }
}

/// The end of what Postgres has said since it was last started.
fn log(folder: &Path) -> String {
    const SHOWN: u64 = 2_000;
    let read = || {
        let (mut file, mut end) = (File::open(folder.join("log"))?, Vec::new());
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(SHOWN)))?;
        file.read_to_end(&mut end).map(|_| end)
    };
    String::from_utf8_lossy(&read().unwrap_or_default()).trim().into()
}

fn claim(data_dir: &Path) -> Result<Option<File>> {
    files::create_private_folder(data_dir)?;
    let path = data_dir.join("lock");
    let file =
        File::create(&path).with_context(|| format!("Cannot write {}. Choose another --data-dir", path.display()))?;
    Ok(file.try_lock().is_ok().then_some(file))
}

/// The folder, with no Postgres running on it.
struct Cluster {
    programs: PathBuf,
    folder: PathBuf,
    lock: File,
    /// Postgres refuses to run as root.
    user: Option<User>,
}

impl Cluster {
    async fn take(folder: &Path) -> Result<Self> {
        let programs = find_programs(folder)?;
        let user = match Uid::effective().is_root() {
            true => User::from_name("postgres")?.or(User::from_name("nobody")?),
            false => None,
        };
        files::create_private_folder(folder)?;
        let cluster = Self { programs, folder: folder.canonicalize()?, lock: File::open(folder)?, user };
        cluster.hand_over(folder)?;

        let released = async {
            while cluster.lock.try_lock().is_err() {
                sleep(POLL).await;
            }
        };
        let stuck = || format!("An earlier Postgres still runs in {}. Stop it and try again", folder.display());
        timeout(PATIENCE, released).await.with_context(stuck)?;
        // It may name a process id that is in use again.
        let _ = fs::remove_file(folder.join("data/postmaster.pid"));
        Ok(cluster)
    }

    fn hand_over(&self, path: &Path) -> Result<()> {
        let Some(user) = &self.user else { return Ok(()) };
        chown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw())).context("Cannot give Postgres its folder")
    }

    fn password(&self) -> Result<String> {
        let path = self.folder.join("password");
        let password = files::read_or_create(&path, || hex::encode(random::bytes::<32>()))?;
        self.hand_over(&path)?;
        Ok(password)
    }

    /// A path as Postgres must name it. Another user may be unable to pass through the folders
    /// above ours, but can use the descriptor that it inherits.
    fn inside(&self, name: &str) -> PathBuf {
        let by_descriptor = self.user.is_some() && Path::new("/proc/self/fd").exists();
        if by_descriptor { Path::new("/proc/self/fd/8").join(name) } else { self.folder.join(name) }
    }

    fn command(&self, program: &str) -> Result<Command> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", WATCHDOG, "sh"]).arg(self.programs.join(program));
        // In a group of its own, Ctrl-C reaches it only after our last query.
        command.process_group(0).current_dir("/").env("LC_ALL", "C");
        command.stdin(Stdio::piped()).stdout(self.lock.try_clone()?).stderr(File::create(self.folder.join("log"))?);
        if let Some(user) = &self.user {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        Ok(command)
    }

    /// Builds the cluster aside and moves it into place, so that half of one is never found.
    async fn initialise(&self) -> Result<()> {
        let _ = fs::remove_dir_all(self.folder.join("new"));
        let mut command = self.command("initdb")?;
        command.arg("-D").arg(self.inside("new")).arg("--pwfile").arg(self.inside("password"));
        let mut initdb = command.args(["-U", OWNER, "-A", "scram-sha-256", "-E", "UTF8", "--no-locale"]).spawn()?;
        let _pipe = initdb.stdin.take();
        ensure!(initdb.wait().await?.success(), "Postgres could not set up its folder:\n{}", log(&self.folder));
        Ok(fs::rename(self.folder.join("new"), self.folder.join("data"))?)
    }

    async fn serve(&self, port: u16, address: &Address) -> Result<Child> {
        let mut command = self.command("postgres")?;
        command.arg("-D").arg(self.inside("data")).args(["-h", "127.0.0.1", "-k", "", "-p", &port.to_string()]);
        let mut server = command.args(["-c", "max_connections=200", "-c", "log_checkpoints=off"]).spawn()?;
        let ready = async {
            while address.connect().await.is_err() {
                ensure!(server.try_wait()?.is_none(), "Postgres did not start:\n{}", log(&self.folder));
                sleep(POLL).await;
            }
            Ok(())
        };
        timeout(PATIENCE, ready)
            .await
            .with_context(|| format!("Postgres did not get ready:\n{}", log(&self.folder)))??;
        Ok(server)
    }
}

/// The folder with `initdb` and `postgres`. Distributions keep it off the PATH, one for each major
/// version; data that exists needs the version that wrote it.
fn find_programs(folder: &Path) -> Result<PathBuf> {
    let version = fs::read_to_string(folder.join("data/PG_VERSION")).ok();
    let versions = version
        .map_or_else(|| (14..=30).rev().map(|major| major.to_string()).collect(), |one| vec![one.trim().to_owned()]);
    let packaged = versions.iter().flat_map(|major| {
        ["/usr/lib/postgresql/", "/usr/pgsql-", "/opt/homebrew/opt/postgresql@", "/usr/local/opt/postgresql@"]
            .map(|prefix| PathBuf::from(format!("{prefix}{major}/bin")))
    });
    let places: Vec<_> = match env::var_os("COUNTERSIGN_POSTGRES_BIN") {
        Some(folder) => vec![folder.into()],
        None => packaged.chain(env::split_paths(&env::var_os("PATH").unwrap_or_default())).collect(),
    };
    places.into_iter().find(|folder| folder.join("initdb").is_file() && folder.join("postgres").is_file()).context(
        "Postgres is not installed. Install it (apt install postgresql, or brew install postgresql@17), \
         name its folder in COUNTERSIGN_POSTGRES_BIN, or pass --database-url.",
    )
}
