//! Every route. They can only be added through [`Routes`], which lists them, so that a test can try
//! each one with each credential.

use axum::{
    Extension, Router,
    extract::DefaultBodyLimit,
    handler::Handler,
    http::Method,
    middleware::{from_fn, from_fn_with_state},
    routing::{MethodFilter, on},
};
use tower_http::catch_panic::CatchPanicLayer;

use super::{
    App, api, assets, contract, guards,
    guards::Area,
    mcp,
    pages::{
        account, agents, catalog, closing, deliveries, follow_ups, grants, handover, history_lost, importing,
        incidents, insights, library, mutes, paired, people, policy, postmortem, receipts, reports, review, room,
        sign_in, statements, tokens,
    },
    respond,
};
use crate::{Code, integrations::alerts, model::runner};

#[rustfmt::skip]
pub fn routes() -> Routes {
    let routes = Routes::default()
        .get("/healthz", api::health::alive)
        .get("/readyz", api::health::ready)
        .get("/metrics", api::metrics::serve)
        .get("/static/{name}", assets::serve)

        .post("/v2/enqueue", api::intake::pagerduty)
        .post("/v2/change/enqueue", api::intake::pagerduty_change)
        .get("/api/v1/incidents", api::incidents::list)
        .get("/api/v1/incidents/{id}", api::incidents::show)
        .get("/api/v1/incidents/{id}/postmortem.md", reports::postmortem)
        .get("/api/v1/incidents/{id}/change-record.md", reports::change_record)
        .get("/api/v1/incidents/{id}/capabilities", api::tools::capabilities)
        .post("/api/v1/incidents/{id}/tools/{name}", api::tools::call_tool)
        .post("/api/v1/tools/list_incidents", api::tools::call_list)
        .get("/api/v1/incidents/{id}/receipt.zip", api::receipts::of_incident)
        .get("/api/v1/receipts/{number}/receipt.zip", api::receipts::by_number)
        .get("/api/v1/receipts/{number}/receipt.tlog-proof", api::log::proof)
        .get("/api/v1/receipts", api::audit::receipts)
        .get("/api/v1/receipts.zip", api::audit::export)
        .get("/api/v1/actions", api::audit::actions)
        .get("/api/v1/actions.csv", api::audit::actions_csv)
        .get("/api/v1/log/checkpoint", api::log::checkpoint)
        .get("/api/v1/log/consistency", api::log::consistency)
        .get("/api/v1/trust.json", api::receipts::trust_file)
        .get("/api/v1/memory", api::memory::list)
        .get("/api/v1/memory/{memory}", api::memory::show)
        .get("/api/v1/follow-ups", api::follow_ups::list)
        .get("/api/v1/insights", api::insights::show)
        .get("/api/v1/insights.csv", api::insights::csv)
        .get("/api/v1/catalog", api::catalog::standing)
        .post("/api/v1/catalog", api::catalog::submit)
        .post(runner::POLL_PATH, api::runners::poll)
        .post(runner::REPORT_PATH, api::runners::report)
        .get("/api/v1/openapi.json", contract::serve_openapi)
        .get("/api/v1/schemas.json", contract::serve_schemas)

        .post("/mcp", mcp::receive.layer(Extension(mcp::Listing::OnOffer)))
        .get("/mcp", mcp::listen)
        .post("/mcp/incidents/{id}", mcp::receive.layer(Extension(mcp::Listing::OnOffer)))
        .get("/mcp/incidents/{id}", mcp::listen)
        .post("/mcp/fixed", mcp::receive.layer(Extension(mcp::Listing::Fixed)))
        .post("/mcp/incidents/{id}/fixed", mcp::receive.layer(Extension(mcp::Listing::Fixed)))

        .get("/", incidents::home)
        .get("/incidents", incidents::list)
        .post("/incidents", incidents::declare)
        .get("/incidents/close", closing::confirm_closing)
        .get("/incidents/merge", closing::confirm_merging)
        .post("/incidents/close", closing::close)
        .get("/incidents/{id}", room::show)
        .get("/incidents/{id}/live", room::live::stream)
        .post("/incidents/{id}/registrations", room::live::note_registrations)
        .post("/incidents/{id}/commands/{command}", room::commands::give)
        .post("/incidents/{id}/evidence/note", room::collecting::note)
        .post("/incidents/{id}/evidence/{collection}", room::collecting::collect)
        .get("/incidents/{id}/responders", room::responders::transcripts)
        .post("/incidents/{id}/responders", room::responders::call_in)
        .get("/incidents/{id}/timeline", reports::show_timeline)
        .get("/incidents/{id}/postmortem.md", reports::postmortem)
        .get("/incidents/{id}/change-record.md", reports::change_record)
        .post("/incidents/{id}/budgets/{agent}/renew", agents::renew_budget)
        .post("/incidents/{id}/assign", handover::assign)
        .get("/incidents/{id}/postmortem", postmortem::show)
        .post("/incidents/{id}/postmortem", postmortem::edit)
        .post("/incidents/{id}/follow-ups", follow_ups::add)
        .get("/follow-ups", follow_ups::list)
        .post("/follow-ups/{follow_up}", follow_ups::change)
        .get("/handover", handover::show)
        .get("/insights", insights::show)
        .get("/catalog", catalog::show)
        .post("/catalog", catalog::sign)
        .post("/catalog/discard", catalog::discard)
        .get("/agents", agents::list)
        .get("/agents/connect", agents::connect)
        .post("/agents/policy", agents::set_policy)
        .get("/policy", policy::show)
        .post("/policy", policy::set)
        .get("/grants", grants::list)
        .post("/grants", grants::sign)
        .post("/grants/{grant}/restore", grants::restore)
        .post("/grants/{grant}/revoke", grants::revoke)
        .get("/mutes", mutes::list)
        .post("/mutes", mutes::set)
        .get("/history-lost", history_lost::show)
        .post("/history-lost", history_lost::confirm)
        .get("/deliveries", deliveries::list)
        .post("/deliveries/{job}/retry", deliveries::retry)
        .post("/deliveries/{job}/dismiss", deliveries::dismiss)
        .get("/memory", library::list)
        .post("/memory", importing::upload)
        .post("/memory/preview", importing::preview)
        .get("/memory/{memory}", library::show)
        .get("/receipts", receipts::list)
        .get("/receipts/actions", receipts::actions)
        .get("/people", people::list)
        .post("/people", people::add)
        .post("/people/{person}/{change}", people::change)
        .get("/tokens", tokens::list)
        .post("/tokens", tokens::issue)
        .post("/tokens/{token}/revoke", tokens::revoke)
        .get("/account", account::show)
        .post("/account/passkeys/challenge", account::begin_passkey)
        .post("/account/passkeys", account::add_passkey)
        .post("/account/passkeys/revoke", account::revoke_passkey)
        .post("/account/devices", account::begin_pairing)
        .get("/account/sign-on", sign_in::sso::leave_to_link)
        .post("/account/sign-on", sign_in::sso::confirm_link)

        .get("/review", review::queue)
        .post("/review", review::certify_many)
        .get("/review/{memory}", review::show)
        .post("/review/{memory}", review::rule)
        .get("/review/{memory}/receipt.zip", review::receipt)

        .get("/paired", paired::home)
        .get("/paired/sign-in", paired::pairing::explain)
        .get("/paired/pair/{secret}", paired::pairing::show)
        .post("/paired/pair/{secret}/challenge", paired::pairing::begin)
        .post("/paired/pair/{secret}", paired::pairing::enrol)
        .get("/paired/incidents/{id}", paired::incident)
        .post("/paired/incidents/{id}/commands/{answer}", paired::answer)
        .get("/paired/decisions/{nonce}", paired::decision)
        .post("/paired/statements/{nonce}/challenge", paired::challenge)
        .post("/paired/statements/{nonce}", statements::sign)
        .post("/paired/statements/{nonce}/decline", statements::decline)
        .post("/paired/push", paired::push::subscribe);

    let routes = alerts::SOURCES.iter().fold(routes, |routes, &source| {
        routes.post(&api::intake::path(source), api::intake::webhook.layer(Extension(source)))
    });

    // Each area has its own cookie, and so its own way in.
    [Area::Main, Area::Review].into_iter().fold(routes, |routes, area| {
        let at = |path| area.path(path);
        routes
            .get(&at("/sign-in"), sign_in::show)
            .post(&at("/sign-in/challenge"), sign_in::begin)
            .post(&at("/sign-in"), sign_in::by_passkey)
            .get(&at("/sign-in/sso"), sign_in::sso::leave)
            .get(&at("/sign-in/sso/callback"), sign_in::sso::come_back)
            .get(&at("/invitations/{secret}"), sign_in::invitation::show)
            .post(&at("/invitations/{secret}/challenge"), sign_in::invitation::begin)
            .post(&at("/invitations/{secret}"), sign_in::invitation::enrol)
            .post(&at("/sign-out"), sign_in::sign_out)
            .post(&at("/statements/{nonce}"), statements::sign)
            .get(&at("/statements/{nonce}"), statements::follow)
            .post(&at("/statements/{nonce}/decline"), statements::decline)
    })
}

#[derive(Default)]
pub struct Routes {
    /// One for each of [`Area::ALL`].
    routers: [Router<App>; 3],
    listed: Vec<(Method, String)>,
}

impl Routes {
    pub fn get<T: 'static>(self, path: &str, handler: impl Handler<T, App>) -> Self {
        self.add(Method::GET, path, handler)
    }

    pub fn post<T: 'static>(self, path: &str, handler: impl Handler<T, App>) -> Self {
        self.add(Method::POST, path, handler)
    }

    fn add<T: 'static>(mut self, method: Method, path: &str, handler: impl Handler<T, App>) -> Self {
        let route = on(MethodFilter::try_from(method.clone()).expect("it is a common method"), handler);
        let router = &mut self.routers[Area::of(path) as usize];
        *router = std::mem::take(router).route(path, route);
        self.listed.push((method, path.into()));
        self
    }

    pub fn listed(&self) -> &[(Method, String)] {
        &self.listed
    }

    pub fn into_router(self, app: &App) -> Router {
        let wrong_method = async || Code::WrongMethod.because("This address does not take that method.");
        let within = |(router, area): (Router<App>, Area)| {
            router.method_not_allowed_fallback(wrong_method).layer((Extension(area), area.sessions(&app.workflow)))
        };
        (self.routers.into_iter().zip(Area::ALL).map(within))
            .fold(Router::new(), Router::merge)
            .fallback(async || {
                Code::NotFound.because("There is nothing at this address. Check it for typing mistakes.")
            })
            // Outermost first. As one layer, they are cloned once for a request and not once for each of them.
            .layer((
                from_fn_with_state(app.workflow.clone(), guards::harden),
                from_fn_with_state(app.workflow.clone(), respond::explain_to_browsers),
                CatchPanicLayer::custom(respond::panicked),
                from_fn(guards::lift_csrf_token),
                DefaultBodyLimit::max(importing::MAX_UPLOAD),
                Extension(guards::Limits::default()),
            ))
            .with_state(app.clone())
    }
}
