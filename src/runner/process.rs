//! Runs one script in a process group of its own, which outlives neither its time-out nor the runner.

use std::{
    io,
    os::unix::process::ExitStatusExt,
    process::{ExitStatus, Stdio},
    sync::{Arc, Mutex},
    time::Duration,
};

use authority::incident::command::Dispatched;
use tokio::{
    io::AsyncReadExt,
    net::unix::pipe::Receiver,
    process::{Child, Command},
    time::timeout,
};

use super::output::Output;
use crate::model::{runner::Ending, text};

/// The *warden* leads the script's group, and ends it once its own input closes. That happens when the runner says so,
/// and also when the runner is killed, which no code in the runner could see to. Nothing is ever put into this text.
const WARDEN: &str = "trap '' HUP INT TERM TSTP TTIN TTOU; read -r _; kill -s TERM 0; sleep 3; kill -s KILL 0";
const TIME_FOR_THE_WARDEN: Duration = Duration::from_secs(10);
/// A service that the script has started may hold its output open for good.
const TIME_FOR_THE_LAST_OUTPUT: Duration = Duration::from_secs(2);

struct Started {
    warden: Child,
    script: Child,
    printed: Receiver,
}

pub async fn run(command: Command, limit: Duration, output: Arc<Mutex<Output>>) -> Ending {
    let Started { mut warden, mut script, printed } = match start(command) {
        Ok(started) => started,
        Err(error) => {
            let advice = "Check its #! line, and that programs may run from the runner's state folder";
            return Ending::new(Dispatched::Refused, format!("The script could not be started: {error}. {advice}."));
        }
    };
    let reading = tokio::spawn(read(printed, output));
    let ending = if let Ok(status) = timeout(limit, script.wait()).await {
        // What the script has left running on purpose stays.
        let _ = warden.kill().await;
        status
            .map_or_else(|error| Ending::new(Dispatched::Unknown, format!("The script was lost: {error}.")), ending_of)
    } else {
        drop(warden.stdin.take());
        let _ = timeout(TIME_FOR_THE_WARDEN, warden.wait()).await;
        // It may have left its group.
        let _ = script.start_kill();
        let detail =
            format!("The script was ended at its time-out of {}. It may have changed something.", text::span(limit));
        Ending::new(Dispatched::Failed, detail)
    };
    let _ = timeout(TIME_FOR_THE_LAST_OUTPUT, reading).await;
    ending
}

/// The script is started last, so an error means that it has not run.
fn start(mut command: Command) -> io::Result<Started> {
    let (reader, writer) = io::pipe()?;
    let printed = Receiver::from_owned_fd(reader.into())?;
    let warden = Command::new("/bin/sh")
        .args(["-c", WARDEN])
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let group = warden.id().ok_or(io::ErrorKind::NotFound)?.cast_signed();
    // One pipe for both streams keeps their lines in order.
    let script =
        command.process_group(group).stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).spawn()?;
    Ok(Started { warden, script, printed })
}

/// Reads to the end even when nothing more is kept, so that a writer never stalls or dies of a closed pipe.
async fn read(mut printed: Receiver, output: Arc<Mutex<Output>>) {
    let mut chunk = vec![0; 16 << 10];
    while let Ok(length @ 1..) = printed.read(&mut chunk).await {
        output.lock().expect("never poisoned").push(&chunk[..length]);
    }
}

fn ending_of(status: ExitStatus) -> Ending {
    let Some(code) = status.code().and_then(|code| u8::try_from(code).ok()) else {
        let signal = status.signal().unwrap_or_default();
        return Ending::new(Dispatched::Failed, format!("The script was ended by signal {signal}."));
    };
    Ending {
        outcome: Dispatched::of_exit_code(code),
        detail: format!("The script exited with {code}."),
        exit_code: Some(code),
    }
}
