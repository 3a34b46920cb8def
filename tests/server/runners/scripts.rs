//! What a runner takes in its file, and how it runs a script. Probes stand for any script here, as they need no approval.

use std::{fs, process::Command};

use countersign::model::clock::Clock;
use serde_json::json;

use super::host::{Host, probe, site};
use crate::support::until;

const READS: &str = "read_only = true";

/// A process that has ended and has not been reaped is not running.
fn is_running(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

#[tokio::test]
async fn a_runner_that_is_set_up_wrongly_does_not_start_and_says_why() {
    let (site, clock) = (site().await, Clock::default());
    let mut host = Host::new(&site).await;
    let fault = |host: &Host, server| format!("{:#}", host.open(server, &clock).err().expect("it started"));
    let server = site.agent.base.as_str();
    for (terms, expected) in [
        ("shell = true", "unknown field `shell`"),
        ("timeout = \"3h\"", "scripts.pause: timeout must be above 0 and at most 2 hours"),
        ("read_only = true\ntimeout = \"1m\"", "at most 30 seconds"),
        ("approvers = 0", "approvers must be 1 or 2"),
        ("args = [\"{{params.host}}\"]", "has a placeholder that is not {{params.NAME}}"),
        ("params.n = { type = \"integer\", min = 2, max = 1 }", "parameter n: min must not exceed max"),
        ("params.a-b = { type = \"boolean\" }\nparams.A_B = { type = \"boolean\" }", "both be the variable PARAM_A_B"),
        ("read_only = true\nparams.q = { type = \"text\", max_length = 9 }", "its text needs a pattern"),
        ("params.q = { type = \"text\", max_length = 9, pattern = \"a)|(b\" }", "unopened group"),
        ("pass_env = [\"NO_SUCH_VARIABLE\"]", "pass_env names NO_SUCH_VARIABLE, which is not set"),
    ] {
        host.script("pause", "true", terms);
        assert!(fault(&host, server).contains(expected), "{}", fault(&host, server));
    }
    host.script("pause", "true", "");
    host.write("pause.sh", "#!/bin/sh\nfalse\n");
    assert!(
        fault(&host, server).ends_with("sha256 = \"c07e1e51e3fa52a7daa26bffb49dd1b30cd2aa29b24b54ae210d538f01e0d63e\"")
    );
    host.write("pause.sh", "true\n");
    assert!(fault(&host, server).ends_with("pause.sh must begin with a line such as #!/bin/sh"));
    host.script("pause", "true", "");
    assert!(fault(&host, "http://countersign.invalid").contains("server must start with https://"));

    let first = host.open(server, &clock).unwrap();
    assert!(fault(&host, server).starts_with("Another runner is using"));
    drop(first);
    let unpinned = countersign::receipts::keys::trust(&site.app.notary, None).await.unwrap();
    host.write("trust.json", &unpinned.to_json());
    assert!(fault(&host, server).contains("trust.json pins no passkey"));
}

#[tokio::test]
async fn a_time_out_ends_the_whole_process_group_and_an_exit_does_not() {
    let mut host = Host::new(&site().await).await;
    let stubborn = "(trap '' TERM; exec sleep 600) & echo $! >> ran; echo waiting; wait";
    host.script("hang", stubborn, "read_only = true\ntimeout = \"10s\"");
    host.script("serve", "(until [ -e stop ]; do echo up; sleep 1; done) & echo $! >> ran", READS);
    host.script("fail", "echo out; echo err >&2; exit 3", READS);
    host.script("crash", "kill -s KILL $$", READS);
    let mock = host.under_mock().await;

    let report = mock.order(&probe("hang", &json!({}))).await;
    let detail = "The script was ended at its time-out of 10 seconds. It may have changed something.";
    assert_eq!(report["ending"], json!({"outcome": "failed", "detail": detail, "exit_code": null}));
    assert_eq!(report["output"], "waiting\n");
    until("its child to end", async || (!is_running(&host.ran()[0])).then_some(())).await;

    assert_eq!(mock.outcome(&probe("serve", &json!({}))).await, "done");
    let report = mock.order(&probe("fail", &json!({}))).await;
    assert_eq!(report["ending"], json!({"outcome": "failed", "detail": "The script exited with 3.", "exit_code": 3}));
    assert_eq!(report["output"], "out\nerr\n");
    assert_eq!(mock.order(&probe("crash", &json!({}))).await["ending"]["detail"], "The script was ended by signal 9.");
    assert!(is_running(&host.ran()[1]));
    host.write("stop", "");
    until("the service to stop", async || (!is_running(&host.ran()[1])).then_some(())).await;
}

#[tokio::test]
async fn a_script_gets_only_the_variables_that_its_file_gives_it() {
    let mut host = Host::new(&site().await).await;
    let terms = "read_only = true\nenv = { SPOOL = \"/srv\" }\npass_env = [\"CARGO_MANIFEST_DIR\"]\n\
        params.PATH = { type = \"choice\", values = [\"/evil\"] }\nparams.ld-preload = { type = \"boolean\" }";
    host.script("show", r#"env > ran; echo "in $CARGO_MANIFEST_DIR""#, terms);
    let mock = host.under_mock().await;
    let surplus = probe("show", &json!({"PATH": "/evil", "ld-preload": true, "x": 1}));
    assert!(mock.refusal(&surplus).await.starts_with("the script takes exactly these parameters: PATH (one of /evil)"));
    let report = mock.order(&probe("show", &json!({"PATH": "/evil", "ld-preload": true}))).await;
    assert_eq!(report["output"], "in [redacted:pass_env]\n");

    let usual = ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR", "PWD", "OLDPWD", "SHLVL", "_"];
    let mut given = host.ran();
    assert!(given.contains(&format!("PATH={}", std::env::var("PATH").unwrap())));
    given.retain(|line| !usual.contains(&line.split('=').next().unwrap()) && !line.starts_with("CARGO_MANIFEST_DIR="));
    given.sort();
    assert_eq!(given, ["PARAM_LD_PRELOAD=true", "PARAM_PATH=/evil", "SPOOL=/srv"]);
}

#[tokio::test]
async fn output_is_bounded_between_lines_and_loses_its_credentials() {
    let mut host = Host::new(&site().await).await;
    host.script("flood", "echo first; yes 0123456789 | head -n 300000; echo last", READS);
    host.script("leak", r"printf 'password=\033[1mhunter2xK9q\033[0m\n\377\000ok\r\n'; cat token", READS);
    let mock = host.under_mock().await;

    let flood = mock.order(&probe("flood", &json!({}))).await["output"].take();
    let mut lines = Vec::from_iter(flood.as_str().unwrap().lines());
    lines.dedup();
    assert_eq!(lines, ["first", "0123456789", "[3234484 bytes are left out]", "0123456789", "last"]);
    let leak = mock.order(&probe("leak", &json!({}))).await["output"].take();
    assert_eq!(leak, "password=[redacted:named_secret]\n\u{fffd}ok\n[redacted:countersign_secret]");
}

#[tokio::test]
async fn what_runs_is_a_copy_of_the_pinned_bytes() {
    let mut host = Host::new(&site().await).await;
    // A shell reads its script as it goes, so run in place, this would run the line that it adds.
    host.script("grow", r#"echo "$0" >> ran; echo 'echo added' >> grow.sh; echo pinned"#, READS);
    let (mock, pinned) = (host.under_mock().await, fs::read(host.path("grow.sh")).unwrap());
    assert_eq!(mock.order(&probe("grow", &json!({}))).await["output"], "pinned\n");

    fs::write(host.path("grow.sh"), pinned).unwrap();
    let copy = &host.ran()[0];
    fs::remove_file(copy).and_then(|()| fs::write(copy, "#!/bin/sh\necho planted\n")).unwrap();
    assert_eq!(mock.order(&probe("grow", &json!({}))).await["output"], "pinned\n");
}
