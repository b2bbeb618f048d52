//! One worker's connection to one Redis server. It is used until it fails, and then replaced.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{Cmd, ConnectionInfo, RedisResult, Value};
use tokio::sync::{Notify, oneshot};
use tokio::task::{spawn_local, yield_now};
use tokio::time::{sleep, timeout};

use super::RedisSettings;
use super::batch::{Batch, Reply, SCRIPT};
use super::failure::Failure;
use crate::clock::{Clock, Micros};
use crate::limit::Charge;
use crate::limit::charge::Action;

/// Calls gather while a batch is out, but no longer than this, so that a distant Redis gets several batches at a time.
const GATHER: Duration = Duration::from_millis(2);

/// What all links of one store share.
pub(super) struct Context {
    pub settings: RedisSettings,
    pub link_broke: Notify,
    clock: Clock,
    started: Micros,
}

impl Context {
    pub fn new(settings: RedisSettings, clock: Clock) -> Self {
        Self { settings, link_broke: Notify::new(), started: clock.steady(), clock }
    }

    pub fn has_manual_clock(&self) -> bool {
        self.clock.is_manual()
    }

    /// A batch of one charge.
    pub fn batch_of(&self, action: Action, charge: &Charge) -> Batch {
        let mut batch = Batch::default();
        batch.add(action, std::slice::from_ref(charge), self.uptime());
        batch
    }

    pub fn command(&self, batch: &Batch) -> Cmd {
        batch.command(&self.settings.prefix, self.clock.is_manual().then(|| self.clock.now()))
    }

    fn uptime(&self) -> Micros {
        self.clock.steady() - self.started
    }
}

pub(super) struct Link {
    pub server: ConnectionInfo,
    connection: MultiplexedConnection,
    context: Rc<Context>,
    gathering: RefCell<Vec<Gathered>>,
    is_sending: Cell<bool>,
    /// Why the link is of no more use.
    pub fault: OnceCell<Failure>,
}

/// The calls on one cluster slot that will share a run of the script.
struct Gathered {
    slot: u16,
    batch: Batch,
    callers: Vec<Caller>,
}

struct Caller {
    answer: oneshot::Sender<Result<Reply, Failure>>,
    charges: usize,
}

impl Link {
    pub async fn open(server: &ConnectionInfo, context: Rc<Context>) -> RedisResult<Rc<Self>> {
        let mut connection = context.settings.connect(server).await?;
        redis::cmd("SCRIPT").arg("LOAD").arg(SCRIPT).exec_async(&mut connection).await?;
        Ok(Rc::new(Self {
            server: server.clone(),
            connection,
            context,
            gathering: RefCell::default(),
            is_sending: Cell::new(false),
            fault: OnceCell::new(),
        }))
    }

    pub fn works(&self) -> bool {
        self.fault.get().is_none()
    }

    /// Adds a call to the next batch. All of its keys must be in `slot`. The answer comes within the timeout.
    pub fn submit(
        self: &Rc<Self>,
        slot: u16,
        action: Action,
        charges: &[Charge],
    ) -> oneshot::Receiver<Result<Reply, Failure>> {
        if !self.is_sending.replace(true) {
            spawn_local(self.clone().send_gathered());
        }
        let mut gathering = self.gathering.borrow_mut();
        let open = gathering.iter().rposition(|gathered| gathered.slot == slot && !gathered.batch.is_full());
        let index = open.unwrap_or_else(|| {
            gathering.push(Gathered { slot, batch: Batch::default(), callers: Vec::new() });
            gathering.len() - 1
        });
        let (answer, receiver) = oneshot::channel();
        gathering[index].batch.add(action, charges, self.context.uptime());
        gathering[index].callers.push(Caller { answer, charges: charges.len() });
        receiver
    }

    async fn send_gathered(self: Rc<Self>) {
        loop {
            // Let the calls that are ready to run join in. Each turn reads the sockets again, and costs an idle worker
            // about a microsecond.
            for _ in 0..3 {
                yield_now().await;
            }
            let mut last_sent = None;
            for gathered in self.gathering.take() {
                last_sent = Some(spawn_local(self.clone().send(gathered)));
            }
            let Some(last_sent) = last_sent else { break };
            let _ = timeout(GATHER, last_sent).await;
        }
        self.is_sending.set(false);
    }

    async fn send(self: Rc<Self>, Gathered { batch, callers, .. }: Gathered) {
        let mut reply = self.run(&batch).await;
        for caller in callers {
            let part = match &mut reply {
                Ok(reply) => Ok(reply.split_off_call(caller.charges)),
                Err(failure) => Err(failure.clone()),
            };
            let _ = caller.answer.send(part);
        }
    }

    pub async fn run(&self, batch: &Batch) -> Result<Reply, Failure> {
        let value = self.exchange(&self.context.command(batch)).await?;
        batch.read_reply(value)
    }

    pub async fn exchange(&self, command: &Cmd) -> Result<Value, Failure> {
        self.answer_to(self.connection.clone().send_packed_command(command)).await
    }

    /// Sends a command that another server has redirected here, for a slot that this server does not own yet.
    /// <https://redis.io/docs/latest/operate/oss_and_stack/reference/cluster-spec/#ask-redirection>
    pub async fn exchange_asking(&self, command: &Cmd) -> Result<Value, Failure> {
        let mut pipeline = redis::pipe();
        pipeline.cmd("ASKING").add_command(command.clone());
        let mut connection = self.connection.clone();
        let last_reply =
            async { Ok(connection.send_packed_commands(&pipeline, 0, 2).await?.pop().unwrap_or_default()) };
        self.answer_to(last_reply).await
    }

    /// Any failure but a moving slot breaks the link.
    async fn answer_to(&self, request: impl Future<Output = RedisResult<Value>>) -> Result<Value, Failure> {
        let deadline = async {
            sleep(self.context.settings.timeout).await;
            // If it is this worker that was busy, the answer is in the socket: read it before blaming Redis.
            for _ in 0..8 {
                yield_now().await;
            }
        };
        let failure = tokio::select! {
            biased;
            reply = request => match reply {
                Ok(Value::ServerError(error)) => Failure::from(error),
                Ok(value) => return Ok(value),
                Err(error) => Failure::Connection(error),
            },
            () = deadline => Failure::TimedOut,
        };
        if !matches!(failure, Failure::SlotMoving { .. }) && self.fault.set(failure.clone()).is_ok() {
            self.context.link_broke.notify_one();
        }
        Err(failure)
    }
}
