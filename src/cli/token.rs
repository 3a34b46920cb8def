//! `token`: credentials for programs.

use std::time::Duration;

use anyhow::Result;
use authority::{
    TenantId, TokenId,
    agents::Budget,
    roster::{Change, TokenScope},
};
use clap::Subcommand;

use super::{agents::BudgetOptions, one_of, table, user};
use crate::{
    App,
    identity::administer,
    store::tokens::{self, Reach},
    workflow::{
        Principal,
        orders::{Order, Orders},
    },
};

#[derive(Subcommand)]
pub enum Token {
    /// List tokens, without their secrets
    List,
    /// Make a token, and print its secret this once
    #[command(after_help = "Example:\n  countersign token create alertmanager --scope intake --owner Administrator \
            --expires 1y")]
    Create {
        /// What it is for
        name: String,
        /// What it may do
        #[arg(long, value_parser = one_of(TokenScope::ALL))]
        scope: TokenScope,
        /// The person who answers for it. An agent's owner cannot review that agent's work
        #[arg(long, value_name = "PERSON")]
        owner: String,
        /// How long it lasts
        #[arg(long, default_value = "90d", value_parser = crate::settings::duration::parse)]
        expires: Duration,
        /// An agent sees only this service's incidents. Repeat it for several
        #[arg(long = "service", value_name = "NAME")]
        services: Vec<String>,
        #[command(flatten)]
        budget: BudgetOptions,
    },
    /// Stop a token at once
    #[command(after_help = "Example:\n  countersign token revoke tok_0123456789abcdef0123")]
    Revoke {
        /// As token list shows it
        id: TokenId,
    },
}

impl Token {
    pub async fn run(self, app: &App, tenant: TenantId) -> Result<()> {
        let mut orders = Orders::default();
        match self {
            Self::Create { name, scope, owner, expires, services, budget } => {
                administer::issue_token(
                    app,
                    &mut orders,
                    &name,
                    Reach { scope, services, budget: budget.over(Budget::BOUNDLESS) },
                    user::find(app, tenant, &owner).await?.id,
                    expires,
                )?;
            }
            Self::Revoke { id } => orders.list.push(Order::Tenant(Change::TokenRevoked { token: id })),
            Self::List => {
                let row = |token: tokens::Token| {
                    let standing =
                        token.fault(app.clock.now()).map_or(format!("good until {}", token.expires_at), String::from);
                    [token.id.to_string(), token.name, token.reach.to_string(), token.owner_name, standing]
                };
                let all = tokens::all(&app.database.connect().await?, tenant).await?;
                table::print(["ID", "NAME", "SCOPE", "OWNER", "STANDING"], all.into_iter().map(row));
                return Ok(());
            }
        }
        match orders.carry_out(app, &Principal::console(tenant)).await?.issued {
            Some(token) => println!("{}", token.value),
            None => eprintln!("Revoked."),
        }
        Ok(())
    }
}
