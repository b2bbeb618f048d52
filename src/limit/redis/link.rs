//! One worker's connection to one Redis server. It is used until it fails, and then replaced.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{ConnectionAddr, ConnectionInfo, RedisResult, Value};
use tokio::sync::Notify;
use tokio::task::{spawn_local, yield_now};
use tokio::time::{sleep, timeout};

use super::RedisSettings;
use super::batch::{Answer, Batch, SCRIPT};
use crate::clock::Clock;
use crate::limit::Charge;
use crate::limit::charge::Action;

/// Calls gather while a batch is out, but no longer than this: a distant Redis gets several batches at a time.
const GATHER: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Failure {
    /// Redis turned the script away, so it is safe to send again.
    NotRun,
    /// It may have run.
    Unanswered,
}

/// What all links of one store share.
pub(super) struct Context {
    pub settings: RedisSettings,
    pub clock: Clock,
    pub link_broke: Notify,
}

pub(super) struct Link {
    pub address: ConnectionAddr,
    connection: MultiplexedConnection,
    context: Rc<Context>,
    gathering: RefCell<Vec<(u16, Batch)>>,
    is_sending: Cell<bool>,
    /// Why the link is of no more use.
    pub fault: RefCell<Option<(String, Failure)>>,
}

impl Link {
    pub async fn open(server: &ConnectionInfo, context: Rc<Context>) -> RedisResult<Rc<Self>> {
        let mut connection = context.settings.connect(server).await?;
        redis::cmd("SCRIPT").arg("LOAD").arg(SCRIPT).exec_async(&mut connection).await?;
        Ok(Rc::new(Self {
            address: server.addr().clone(),
            connection,
            context,
            gathering: RefCell::default(),
            is_sending: Cell::new(false),
            fault: RefCell::default(),
        }))
    }

    pub fn works(&self) -> bool {
        self.fault.borrow().is_none()
    }

    /// All keys of `charges` must be in `slot`. The answer comes within the timeout.
    pub fn submit(self: &Rc<Self>, slot: u16, action: Action, charges: &[Charge]) -> Answer {
        if !self.is_sending.replace(true) {
            spawn_local(self.clone().send_gathered());
        }
        let mut gathering = self.gathering.borrow_mut();
        let index = gathering.iter().rposition(|(of, batch)| *of == slot && !batch.is_full()).unwrap_or_else(|| {
            gathering.push((slot, Batch::default()));
            gathering.len() - 1
        });
        gathering[index].1.add(action, charges)
    }

    async fn send_gathered(self: Rc<Self>) {
        loop {
            // Let the calls that are ready to run join in. Each turn reads the sockets again, and costs an idle worker
            // about a microsecond.
            for _ in 0..3 {
                yield_now().await;
            }
            let batches = self.gathering.take();
            let sending = batches.into_iter().map(|(_, batch)| spawn_local(self.clone().send(batch)));
            let Some(last) = sending.collect::<Vec<_>>().pop() else { break };
            let _ = timeout(GATHER, last).await;
        }
        self.is_sending.set(false);
    }

    async fn send(self: Rc<Self>, batch: Batch) {
        let Context { settings, clock, .. } = &*self.context;
        let command = batch.command(&settings.prefix, clock.is_manual().then(|| clock.now()));
        batch.answer(match self.exchange(&command).await {
            Ok(Value::BulkString(reply)) => Ok(reply),
            Ok(_) => Err(Failure::Unanswered),
            Err(failure) => Err(failure),
        });
    }

    /// Finds a dead connection before a call does, and keeps an idle one open.
    pub async fn ping(&self) {
        let _ = self.exchange(&redis::cmd("PING")).await;
    }

    pub async fn exchange(&self, command: &redis::Cmd) -> Result<Value, Failure> {
        let mut connection = self.connection.clone();
        let deadline = async {
            sleep(self.context.settings.timeout).await;
            // If it is this worker that was busy, the answer is in the socket: read it before blaming Redis.
            for _ in 0..8 {
                yield_now().await;
            }
        };
        let reply = tokio::select! {
            biased;
            reply = connection.send_packed_command(command) => reply,
            () = deadline => return Err(self.fail("no answer in time".into(), Failure::Unanswered)),
        };
        match reply {
            Ok(Value::ServerError(error)) => Err(match error.code() {
                // A slot is moving between nodes, which takes moments.
                "ASK" | "TRYAGAIN" => Failure::NotRun,
                "MOVED" | "NOSCRIPT" | "READONLY" => self.fail(error.to_string(), Failure::NotRun),
                _ => self.fail(error.to_string(), Failure::Unanswered),
            }),
            Ok(value) => Ok(value),
            Err(error) => Err(self.fail(error.to_string(), Failure::Unanswered)),
        }
    }

    fn fail(&self, why: String, failure: Failure) -> Failure {
        if self.works() {
            self.fault.replace(Some((why, failure)));
            self.context.link_broke.notify_one();
        }
        failure
    }
}
