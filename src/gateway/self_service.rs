//! Answers a caller's questions about its own account. The account always comes from the credential: no path,
//! parameter or body can name another.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::TryStreamExt;
use http::Method;
use serde::Serialize;
use serde_json::json;

use super::call::Call;
use super::exchange::Exchange;
use super::identify::Caller;
use super::outcome::CallOutcome;
use super::shared::Gateway;
use super::transport::Transport;
use super::worker::SnapshotView;
use super::{admit, body, identify};
use crate::accounts::{AccountError, AccountService, CounterSelection, Fields, KeyHolder, UsageQuery};
use crate::auth::{Account, KeyHash};
use crate::capacity::{BodyBuffer, BufferError, Share};
use crate::db::{Db, DbError, Page};
use crate::message::Response;
use crate::problem::{Code, Problem};
use crate::snapshot::OwnResource;

/// About 20,000 rows of JSON.
const LARGEST_EXPORT: usize = 4 << 20;
/// A node looks for changes several times in this long.
const LONGEST_WAIT_FOR_CHANGE: Duration = Duration::from_secs(2);
const POLL_FOR_CHANGE: Duration = Duration::from_millis(20);

/// Takes a self-service call through the stages that apply to it: identify, admit and read.
pub(super) async fn serve(
    exchange: &mut Exchange<'_>,
    resource: OwnResource<'_>,
    transport: &mut impl Transport,
) -> Result<CallOutcome, Problem> {
    let call = exchange.call;
    let gateway = &exchange.worker.gateway;
    exchange.record.caller = identify::authenticate(call, false, gateway.database_keys()).await?;
    let account = identify::active_account(call, &exchange.record.caller)?.clone();
    exchange.admit(admit::for_self_service(call, &exchange.record.caller), transport).await?;
    exchange.memory = exchange.callers_memory();
    // From here on a failure is an outcome and not an `Err`, so that it is not refunded.
    let reply = match body::read(call, transport, &mut exchange.memory).await {
        Ok(body) => {
            let own =
                OwnAccount { call, caller: &exchange.record.caller, account: &account, gateway, view: exchange.view };
            own.answer(resource, &body, exchange.callers_memory()).await
        }
        Err(problem) => Err(problem),
    };
    exchange.hold_reply(CallOutcome::new(reply))
}

struct OwnAccount<'a> {
    call: &'a Call<'a>,
    caller: &'a Caller<'a>,
    account: &'a Arc<Account>,
    gateway: &'a Gateway,
    view: &'a SnapshotView,
}

impl OwnAccount<'_> {
    /// `memory` covers a large reply while it is being put together.
    async fn answer(&self, resource: OwnResource<'_>, body: &[u8], memory: Share<'_>) -> Result<Response, Problem> {
        if resource != OwnResource::Usage {
            Fields::of_query(self.call.request.query, &[])?;
        }
        let answer = match resource {
            OwnResource::Account => self.summary().await,
            OwnResource::Usage => self.usage(memory).await,
            OwnResource::Keys if self.call.request.method == Method::POST => self.create_key(body).await,
            OwnResource::Keys => self.keys().await,
            OwnResource::Key { id } => self.revoke_key(id).await,
        };
        answer.map_err(hide_database_message)
    }

    async fn summary(&self) -> Result<Response, Problem> {
        let caller = self.caller;
        let selection = CounterSelection::caller(self.call.snapshot, self.account.clone(), caller.plan, caller.key);
        let counters = selection.at(Some(self.call.peer.address)).read(&self.view.limiter).await?;
        // A limit in shadow mode is the operator's experiment, and refuses nothing.
        let limits = counters.into_iter().filter(|counter| !counter.shadow).map(|counter| {
            json!({
                "name": counter.name,
                "route": counter.route,
                "unit": counter.unit,
                "limit": counter.limit,
                "remaining": counter.remaining,
                "reset": counter.reset,
            })
        });
        let summary =
            json!({ "name": self.account.name, "plan": caller.plan_name(), "limits": Vec::from_iter(limits) });
        Ok(json_response(200, summary))
    }

    async fn usage(&self, mut memory: Share<'_>) -> Result<Response, Problem> {
        let query = UsageQuery::read(self.call.request, Some(&self.account.name))?;
        let (head, rows) = self.service()?.answer_usage(query).await?;
        let Some(mut rows) = rows else { return Ok(head) };
        let refuse = |error| match error {
            BufferError::TooLarge => Problem::new(
                Code::BadRequest,
                "this is too much usage for one reply; narrow it with `from` and `to`, or ask for pages with `limit`",
            ),
            _ => Problem::new(Code::Overloaded, "there is no memory free for the reply"),
        };
        let mut body = BodyBuffer::new(None, LARGEST_EXPORT, &mut memory).map_err(refuse)?;
        while let Some(chunk) = rows.try_next().await? {
            body.push(chunk).map_err(refuse)?;
        }
        Ok(Response { body: body.finish(), ..head })
    }

    async fn keys(&self) -> Result<Response, Problem> {
        self.unscoped_key()?;
        let items = self.service()?.keys(&self.account.name).await?;
        Ok(json_response(200, Page::<_> { items, next: None }))
    }

    async fn create_key(&self, body: &[u8]) -> Result<Response, Problem> {
        let holder = self.key_holder().await?;
        let settings = Fields::key_settings(body, self.call.started)?;
        let max_keys = self.call.snapshot.self_service.as_ref().and_then(|service| service.max_keys).unwrap_or(0);
        let issued = holder.create_key(settings, max_keys).await?;
        self.wait_until_known_here(&issued.about.id, true).await;
        Ok(json_response(201, issued))
    }

    async fn revoke_key(&self, id: &str) -> Result<Response, Problem> {
        self.key_holder().await?.revoke_key(id).await?;
        self.wait_until_known_here(id, false).await;
        Ok(Response::json(204, Bytes::new()))
    }

    /// A key with scopes, or a token, could otherwise give itself a key with more power or a longer life.
    fn unscoped_key(&self) -> Result<&KeyHash, Problem> {
        let key = self.caller.key.as_ref().filter(|_| self.caller.scopes.is_none());
        key.ok_or_else(|| Problem::new(Code::InsufficientScope, "only an API key without scopes can manage keys"))
    }

    async fn key_holder(&self) -> Result<KeyHolder, Problem> {
        let hash = self.unscoped_key()?;
        Ok(KeyHolder::find(self.db()?, self.view.snapshot.clone(), hash, self.call.started).await?)
    }

    /// Lets a caller use its new key, or rely on a revocation, as soon as it has the reply.
    async fn wait_until_known_here(&self, id: &str, exists: bool) {
        let has_key = || {
            let holder = self.gateway.directory.holder(&self.account.name);
            holder.is_some_and(|(_, keys)| keys.iter().any(|(own, _)| own == id))
        };
        let change_arrives = async {
            while has_key() != exists {
                tokio::time::sleep(POLL_FOR_CHANGE).await;
            }
        };
        // The change has been made, so the reply is sent even if this node is slow to hear of it.
        let _ = tokio::time::timeout(LONGEST_WAIT_FOR_CHANGE, change_arrives).await;
    }

    /// For reading only, so it has no actor.
    fn service(&self) -> Result<AccountService, AccountError> {
        let snapshot = self.view.snapshot.clone();
        Ok(AccountService { db: self.db()?, snapshot, actor: String::new(), now: self.call.started })
    }

    fn db(&self) -> Result<Db, AccountError> {
        Ok(self.gateway.database.get().ok_or_else(DbError::not_reached)?.clone())
    }
}

fn json_response(status: u16, body: impl Serialize) -> Response {
    Response::json(status, serde_json::to_vec(&body).expect("keys are strings"))
}

/// What the database said is for the operator's log, and not for a caller.
fn hide_database_message(problem: Problem) -> Problem {
    if !problem.is(Code::DatabaseUnavailable) {
        return problem;
    }
    Problem::new(Code::DatabaseUnavailable, "your account cannot be read or changed at the moment").with_cause(problem)
}
