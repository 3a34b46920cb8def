//! What a catalogue that comes over the network may name. A catalogue can send any of the server's secrets to any host,
//! so someone who has no shell on the server is kept to what its settings allow.

use authority::TenantId;

use crate::{
    Code, Result,
    catalog::{Bindings, Catalog, Request, Service, labels_in},
    db::Db,
    model::{promql::Query, text},
    settings::Host,
    store::tenant::tenants,
    workflow::{Workflow, investigation::sight::Sight},
};

const FAULTS_NAMED: usize = 20;

pub(super) async fn check(workflow: &Workflow, db: &Db, tenant: TenantId, catalog: &Catalog) -> Result<()> {
    let (settings, tenancy) = (&workflow.settings, tenants::tenancy(db, tenant).await?);
    let hosts = settings.tenants.get(&tenancy.tenant_name).map_or(&[][..], |tenant| &tenant.hosts);
    let mut faults = Vec::new();
    for (name, action) in &catalog.actions {
        let refused = action.requests().filter_map(|request| why_refused(request, hosts));
        faults.extend(
            refused.map(|fault| format!("action {name}: {fault} under [[tenants.{}.hosts]]", tenancy.tenant_name)),
        );
    }
    let (sight, current) = (Sight::of_tenant(settings, &tenancy), workflow.catalog(db, tenant).await?);
    if let Some(source) = workflow.prometheus.as_ref().filter(|_| sight != Sight::Everything) {
        for (name, service) in &catalog.services {
            // What is in force was applied by someone who could read the source anyway.
            let known: Vec<_> = current.services.get(name).into_iter().flat_map(Service::all_queries).collect();
            let mut new = service.all_queries().filter(|query| !known.contains(query));
            if !new.all(|query| stays_in_sight(query, name, source.service_labels(), &sight)) {
                faults.push(format!(
                    "service {name}: each selector of its queries must name a service that this tenant may read"
                ));
            }
        }
    }
    faults.dedup();
    let more = faults
        .len()
        .checked_sub(FAULTS_NAMED)
        .filter(|more| *more > 0)
        .map(|more| format!("and {}", text::count(more, "other")));
    let listed: Vec<_> = faults.into_iter().take(FAULTS_NAMED).chain(more).collect();
    Code::Forbidden
        .unless(listed.is_empty(), format!("The server's settings do not allow this catalogue:\n{}", listed.join("\n")))
}

fn why_refused(request: &Request, hosts: &[Host]) -> Option<String> {
    let origin = match request.origin() {
        Ok(url) => url.origin(),
        Err(fault) => return Some(fault),
    };
    let shown = origin.ascii_serialization();
    let Some(host) = hosts.iter().find(|host| host.url.origin() == origin) else {
        return Some(format!("the host {shown} is not listed"));
    };
    if let Some(secret) =
        request.bearer_token.iter().chain(request.secret_headers.values()).find(|it| !host.secrets.contains(it))
    {
        return Some(format!("the {secret} is not listed for {shown}"));
    }
    let stranger = request.ca_file.as_ref().filter(|file| Some(*file) != host.ca_file.as_ref());
    stranger.map(|file| format!("the ca_file {} is not listed for {shown}", file.display()))
}

/// Any placeholder but the service's own name can be given any value by an alert, so it names no service here. A query is
/// run for one subject or for all, and the two forms need not parse alike.
fn stays_in_sight(template: &str, service: &str, labels: &[String], sight: &Sight) -> bool {
    let subject = labels_in(template).iter().map(|label| (label, "*")).collect();
    let bindings = Bindings { service: service.into(), labels: subject, ..Bindings::sample("*") };
    [bindings.promql(template), bindings.promql_for_any_subject(template)].into_iter().all(|filled| {
        let read = filled.ok().and_then(|filled| Query::parse(&filled).ok()?.services(labels));
        read.is_some_and(|services| services.iter().all(|service| sight.sees(service)))
    })
}
