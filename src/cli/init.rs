//! `init`: a first settings file, catalogue and intake token, from what is running already.

use std::{
    io::{IsTerminal, Write},
    num::NonZero,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use authority::tenant::TokenScope;
use clap::Args;
use url::Url;

use super::{Options, one_of};
use crate::{
    catalog,
    catalog::drafting::quoted,
    identity::administer,
    integrations::{alerts::spellings::Found, evidence::prometheus::Prometheus},
    model::{clock::Clock, files, text},
    server::Backend,
    settings::{Api, Settings},
    workflow::{
        Principal,
        submission::Submission,
        tenant::{cataloguing, survey::Survey},
    },
};

pub const CATALOG_FOLDER: &str = "catalog/";
const CATALOG: &str = "catalog/services.yaml";
const TOKEN: &str = "intake.token";
const USUAL_PROMETHEUS: &str = "http://localhost:9090";

#[derive(Args)]
#[command(after_help = "At a terminal, it asks for whatever is not given.\n\n\
    Example:\n  countersign init --prometheus-url http://localhost:9090 --logs /var/log/shop")]
pub struct Init {
    /// The Prometheus whose alert rules become the first checks [default: http://localhost:9090]
    #[arg(long, value_name = "URL")]
    prometheus_url: Option<Url>,
    /// The port that the server is to listen on [default: 8750]
    #[arg(long, env = "COUNTERSIGN_PORT")]
    port: Option<NonZero<u16>>,
    /// A folder with a SERVICE.log for each service, a path that holds {{service}}, or Loki's URL
    #[arg(long, value_name = "PLACE")]
    logs: Option<String>,
    /// A language model for the built-in responders, as its provider names it. Incidents' text is sent to it
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The API that the model speaks [default: anthropic for a name that starts with claude, or else openai]
    #[arg(long, value_parser = one_of(Api::ALL), requires = "model")]
    model_api: Option<Api>,
    /// Where the model is, if it is not at that API's own provider
    #[arg(long, value_name = "URL", requires = "model")]
    model_url: Option<Url>,
}

impl Init {
    pub async fn run(self, options: &Options) -> Result<()> {
        let file = options.settings_file();
        for path in [file, Path::new(CATALOG), Path::new(TOKEN)] {
            ensure!(
                !path.exists(),
                "{} exists already, and init replaces nothing. Run it in a new folder.",
                path.display()
            );
        }
        let blank = options.over(Settings::default())?;
        ensure!(
            !blank.data_dir.join("postgres").exists(),
            "{} holds a site already. Choose another --data-dir, or delete that folder if an interrupted init left it.",
            blank.data_dir.display()
        );

        let url = match &self.prometheus_url {
            Some(url) => url.clone(),
            None => ask("Where is Prometheus?", USUAL_PROMETHEUS)?
                .parse()
                .context("Give a URL that begins with http:// or https://")?,
        };
        let source = Prometheus::new(&url.clone().into())?;
        let survey = Survey::of(&source, &blank.intake, Clock::default().now()).await.with_context(|| {
            format!("Give Prometheus's own address with --prometheus-url. Its rules cannot be read at {url}")
        })?;
        let (yaml, toml) = (
            survey.catalog(),
            format!("[prometheus]\nurl = {}\n{}{}", quoted(url.as_str()), self.logs(&survey)?, self.model()?),
        );
        // A server that is started with this file must find the site that gets the token.
        let data_dir = quoted(&std::path::absolute(&blank.data_dir)?.to_string_lossy());
        let toml = format!("data_dir = {data_dir}\nport = {}\n\n{toml}", self.port.map_or(blank.port, NonZero::get));
        let settings = options.over(toml::from_str(&toml)?)?;
        let catalog = catalog::parse(&[(CATALOG.into(), yaml.clone())])
            .map_err(|problems| anyhow::anyhow!("The rules make no catalogue: {}", text::list(problems)))?;

        eprintln!("Setting up the database…");
        let backend = Backend::start(settings).await?;
        let stored = async {
            let (workflow, mut submission) = (&backend.app.workflow, Submission::default());
            let who = Principal::console(options.tenant_of(&backend.app).await?);
            let has_catalog =
                !workflow.catalog(&workflow.database.connect().await?, who.tenant).await?.services.is_empty();
            ensure!(!has_catalog, "That database has a catalogue already, and init replaces nothing.");
            cataloguing::apply(workflow, &who, &catalog).await?;
            administer::issue_token(workflow, &mut submission, "alertmanager", TokenScope::Intake.into(), None, None)?;
            submission.carry_out(workflow, &who).await?.issued.context("No token was made")
        };
        let (token, origin) = (stored.await, backend.app.workflow.origin.clone());
        backend.stop().await;

        files::write_private(Path::new(TOKEN), token?.value)?;
        files::create_private_folder(Path::new(CATALOG_FOLDER))?;
        files::write_private(Path::new(CATALOG), yaml)?;
        files::write_private(file, toml)?;
        let database = if blank.database_url.is_some() { " # with the same --database-url" } else { "" };
        let serve = format!("countersign serve{}{database}", options.repeated());
        report(&survey, file, &origin, source.alertmanagers().await.unwrap_or_default().first(), &serve)
    }

    fn logs(&self, survey: &Survey) -> Result<String> {
        let holds_logs = |folder: &PathBuf| survey.services().any(|name| folder.join(format!("{name}.log")).is_file());
        let folders = glob::glob("/var/log/*/")?.flatten().chain(["/var/log".into(), "logs".into()]);
        let found = folders.into_iter().find(holds_logs).map(|folder| folder.display().to_string()).unwrap_or_default();
        let place = self.logs.clone().map_or_else(
            || ask("Where are the logs? Give a folder with a SERVICE.log for each service, or Loki's URL.", &found),
            Ok,
        )?;
        if place.is_empty() {
            return Ok(String::new());
        } else if place.contains("://") {
            return Ok(format!("\n[logs.loki]\nurl = {}\n", quoted(&place)));
        }
        let mut path = std::path::absolute(&place)?;
        if !place.contains("{{") {
            ensure!(
                path.is_dir(),
                "{place} is no folder. Give a folder of logs, or a path such as /var/log/{{{{service}}}}/app.log."
            );
            if !holds_logs(&path) {
                eprintln!(
                    "{place} has no SERVICE.log for any service yet. If they have other names, change logs.files.path."
                );
            }
            path.push("{{service}}.log");
        }
        Ok(format!("\n[logs.files]\npath = {}\n", quoted(&path.to_string_lossy())))
    }

    /// A model is never taken from the environment unasked, since incidents' text goes to its provider.
    fn model(&self) -> Result<String> {
        let question = "Which language model should the responders use? Incidents' text is sent to it.";
        let name = self.model.clone().map_or_else(|| ask(question, ""), Ok)?;
        if name.is_empty() {
            return Ok(String::new());
        }
        let api = self.model_api.unwrap_or(if name.starts_with("claude") { Api::Anthropic } else { Api::OpenAi });
        let (usual, variable) = match api {
            Api::Anthropic => ("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
            Api::OpenAi => ("https://api.openai.com/v1", "OPENAI_API_KEY"),
        };
        let url =
            self.model_url.as_ref().map_or_else(|| ask("Where is that model?", usual), |url| Ok(url.to_string()))?;
        // One provider's key must not go to another host.
        let key = if url == usual { format!("api_key = {{ env = \"{variable}\" }}\n") } else { String::new() };
        let (url, name) = (quoted(&url), quoted(&name));
        Ok(format!(
            "\n[models.main]\napi = \"{api}\"\nurl = {url}\nmodel = {name}\n{key}\n[responders]\nmodel = \"main\"\nowner = \"Administrator\"\n"
        ))
    }
}

/// With nobody at a terminal, or nothing typed, the answer is the usual one.
fn ask(question: &str, usual: &str) -> Result<String> {
    let mut answer = String::new();
    if std::io::stdin().is_terminal() {
        eprint!("{question} [{}] ", if usual.is_empty() { "none" } else { usual });
        std::io::stderr().flush()?;
        std::io::stdin().read_line(&mut answer)?;
    }
    Ok(Some(answer.trim()).filter(|answer| !answer.is_empty()).unwrap_or(usual).into())
}

fn report(survey: &Survey, file: &Path, origin: &str, alertmanager: Option<&Url>, serve: &str) -> Result<()> {
    let (services, checks) = (text::count(survey.services().count(), "service"), text::count(survey.checks(), "check"));
    println!("Wrote {}, {TOKEN} and {CATALOG}, which has {services} and {checks}.", file.display());
    if !survey.unjudged.is_empty() {
        let names = text::clip(&text::list(&survey.unjudged), 400);
        println!("No check could be made for {names}. A fix for those is judged by whether the alert resolves.");
    }
    if survey.services().any(|name| *name == Found::unassigned().value) {
        println!("Some rules name no service, and are under unassigned. Give each of those a label service.");
    }
    let token = quoted(&std::path::absolute(TOKEN)?.to_string_lossy());
    let reload = alertmanager
        .map_or("http://localhost:9093".into(), |url| url.as_str().trim_end_matches("/api/v2/alerts").to_owned());
    println!(
        "
Merge this into alertmanager.yml, where default stands for your top-level receiver. Alertmanager must be able to read the token's file.

route:
  receiver: default
  routes:
    - {{ receiver: countersign, continue: true, group_wait: 5s, group_interval: 15s, repeat_interval: 4h }}
    # Your own routes stay here.
    - receiver: default
receivers:
  - name: default
  - name: countersign
    webhook_configs:
      - url: {origin}/api/v1/intake/alertmanager
        http_config:
          authorization:
            credentials_file: {token}

Then run:

  curl -fsS -X POST {reload}/-/reload
  {serve}

Open the link that it prints. Until you add an action to the catalogue, every fix is carried out by hand."
    );
    Ok(())
}
