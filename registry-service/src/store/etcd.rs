//! The store on etcd.
//!
//! etcd-client keeps a dead endpoint in rotation and never reopens a stream, so this talks to one member at a time and
//! moves to the next when that one fails.

use std::{fs, time::Duration};

use anyhow::Context;
use async_trait::async_trait;
use etcd_client::{
    Certificate, Client, Compare, CompareOp, ConnectOptions, Error, EventType, GetOptions, Identity, KeyValue,
    PutOptions, ResponseHeader, TlsOptions, Txn, TxnOp, WatchOptions, WatchResponse,
};
use futures_util::{StreamExt, future::join_all, stream, stream::BoxStream};
use skillway_transport::{Address, Secret, Tls};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use tonic::Code;

use super::{Change, Changes, Entry, LeaseId, Revision, Store, StoreError, Transaction, Write};

const PATIENCE: Duration = Duration::from_secs(2);
/// For a new connection, and so that a busy member is not called dead.
const CHECK_PATIENCE: Duration = Duration::from_secs(6);
const PAGE_PATIENCE: Duration = Duration::from_secs(20);
const PAGE_KEYS: i64 = 2000;
const MAX_REPLY_BYTES: usize = 1 << 30;
/// etcd closes a connection that pings more often than every five seconds.
const PING_INTERVAL: Duration = Duration::from_secs(10);

/// How to reach etcd.
#[derive(Clone, Debug)]
pub struct EtcdOptions {
    /// The members.
    pub endpoints: Vec<Address>,
    /// Put before every key, so that several meshes can share a cluster.
    pub prefix: String,
    /// The files for `https` endpoints.
    pub tls: Tls,
    /// A user name and password.
    pub user: Option<(String, Secret)>,
}

/// A store on an etcd cluster.
pub struct EtcdStore {
    options: EtcdOptions,
    /// The index of the endpoint in use, and the client for it.
    member: Mutex<(usize, Option<Member>)>,
}

#[derive(Clone)]
struct Member {
    client: Client,
    /// Ends the member's watches, which would otherwise stay silent on one that hangs.
    abandoned: CancellationToken,
}

impl EtcdStore {
    /// Checks the options. Nothing is connected until the first request.
    pub fn new(options: EtcdOptions) -> anyhow::Result<Self> {
        anyhow::ensure!(!options.endpoints.is_empty(), "no etcd endpoint is set; pass --etcd");
        let store = Self { options, member: Mutex::new((0, None)) };
        for endpoint in &store.options.endpoints {
            store.connect_options(endpoint)?;
        }
        Ok(store)
    }

    fn connect_options(&self, endpoint: &Address) -> anyhow::Result<ConnectOptions> {
        let mut options = ConnectOptions::new()
            .with_connect_timeout(PATIENCE)
            .with_keep_alive(PING_INTERVAL, PING_INTERVAL)
            .with_keep_alive_while_idle(false)
            .with_require_leader(true);
        if let Some((name, password)) = &self.options.user {
            options = options.with_user(name, password.expose()).with_auto_token_refresh(true);
        }
        if !endpoint.is_tls() {
            return Ok(options);
        }
        let read =
            |file: &std::path::PathBuf| fs::read(file).with_context(|| format!("cannot read {}", file.display()));
        let files = &self.options.tls;
        let mut tls = match &files.ca {
            Some(ca) => TlsOptions::new().ca_certificate(Certificate::from_pem(read(ca)?)),
            None => TlsOptions::new().with_native_roots(),
        };
        if let (Some(cert), Some(key)) = (&files.cert, &files.key) {
            tls = tls.identity(Identity::from_pem(read(cert)?, read(key)?));
        }
        Ok(options.with_tls(tls))
    }

    async fn connect(&self, endpoint: &Address) -> Result<Client, StoreError> {
        let options = self.connect_options(endpoint).map_err(|error| StoreError(format!("{error:#}")))?;
        Client::connect([endpoint.to_string()], Some(options)).await.map_err(|error| failure(endpoint, &error))
    }

    /// Fails if the member does not answer, has no leader, or has an alarm, such as the one for a full database.
    async fn check(&self, endpoint: &Address) -> Result<(), StoreError> {
        match self.connect(endpoint).await?.status().await {
            Ok(status) if status.errors().is_empty() => Ok(()),
            Ok(status) => Err(StoreError(format!("etcd at {endpoint}: {}", status.errors().join("; ")))),
            // Some releases tell only root.
            refused => unless_done(refused, Code::PermissionDenied).map_err(|error| failure(endpoint, &error)),
        }
    }

    async fn member(&self) -> Result<(Member, &Address), StoreError> {
        let (index, current) = &mut *self.member.lock().await;
        let endpoint = &self.options.endpoints[*index];
        if let Some(member) = current.as_ref().filter(|member| !member.abandoned.is_cancelled()) {
            return Ok((member.clone(), endpoint));
        }
        let attempt = if current.take().is_some() { (*index + 1) % self.options.endpoints.len() } else { *index };
        // If connecting fails or is given up, the next request starts from the endpoint after.
        *index = (attempt + 1) % self.options.endpoints.len();
        let endpoint = &self.options.endpoints[attempt];
        let client = self.connect(endpoint).await?;
        *index = attempt;
        Ok((current.insert(Member { client, abandoned: CancellationToken::new() }).clone(), endpoint))
    }

    /// Sends a request to each member in turn until one answers.
    async fn request<T, F>(&self, patience: Duration, send: impl Fn(Member) -> F) -> Result<T, StoreError>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let mut last = StoreError("etcd did not answer in time".to_owned());
        for _ in 0..self.options.endpoints.len().max(2) {
            let (member, endpoint) = match tokio::time::timeout(PATIENCE, self.member()).await {
                Ok(Ok(connected)) => connected,
                Ok(Err(error)) => {
                    last = error;
                    continue;
                }
                Err(_) => continue,
            };
            let sending = member.abandoned.run_until_cancelled(tokio::time::timeout(patience, send(member.clone())));
            match sending.await {
                Some(Ok(Ok(answer))) => return Ok(answer),
                Some(Ok(Err(error))) if is_final(&error) => return Err(failure(endpoint, &error)),
                Some(Ok(Err(error))) => last = failure(endpoint, &error),
                Some(Err(_)) | None => last = silent(endpoint),
            }
            member.abandoned.cancel();
        }
        Err(last)
    }

    fn full(&self, key: &str) -> String {
        format!("{}{key}", self.options.prefix)
    }

    async fn list(&self, prefix: &str) -> Result<Changes, StoreError> {
        let mut from = self.full(prefix).into_bytes();
        let mut end = from.clone();
        *end.last_mut().expect("a prefix is not empty") += 1;
        let mut listing = Changes { changes: Vec::new(), revision: 0 };
        loop {
            // Revision 0 is the latest; the later pages are read at the first one's revision.
            let options =
                GetOptions::new().with_range(end.clone()).with_limit(PAGE_KEYS).with_revision(listing.revision);
            let page = self.request(PAGE_PATIENCE, |member| {
                let (from, options) = (from.clone(), options.clone());
                async move {
                    member.client.kv_client().max_decoding_message_size(MAX_REPLY_BYTES).get(from, Some(options)).await
                }
            });
            let page = page.await?;
            if listing.revision == 0 {
                listing.revision = revision(page.header());
            }
            listing.changes.extend(page.kvs().iter().map(|pair| Change::Put(entry(pair, self.options.prefix.len()))));
            match page.kvs().last() {
                Some(last) if page.more() => from = [last.key(), &[0]].concat(),
                _ => return Ok(listing),
            }
        }
    }
}

/// Whether every member would answer the same.
fn is_final(error: &Error) -> bool {
    matches!(
        status_code(error),
        Some(Code::NotFound | Code::OutOfRange | Code::ResourceExhausted | Code::PermissionDenied)
    )
}

fn status_code(error: &Error) -> Option<Code> {
    if let Error::GRpcStatus(status) = error { Some(status.code()) } else { None }
}

fn failure(endpoint: &Address, error: &Error) -> StoreError {
    let Error::GRpcStatus(status) = error else { return StoreError(format!("etcd at {endpoint}: {error}")) };
    let root = std::iter::successors(std::error::Error::source(status), |cause| cause.source()).last();
    StoreError(format!("etcd at {endpoint}: {}", root.map_or(status.message().to_owned(), ToString::to_string)))
}

fn silent(endpoint: &Address) -> StoreError {
    StoreError(format!("etcd at {endpoint} did not answer in time"))
}

fn revision(header: Option<&ResponseHeader>) -> Revision {
    header.map_or(0, ResponseHeader::revision)
}

fn entry(pair: &KeyValue, prefix_bytes: usize) -> Entry {
    Entry {
        key: String::from_utf8_lossy(&pair.key()[prefix_bytes..]).into_owned(),
        value: pair.value().to_vec(),
        created: pair.create_revision(),
        modified: pair.mod_revision(),
        lease: Some(pair.lease()).filter(|lease| *lease != 0),
    }
}

/// A watch that etcd has ended, as after a compaction, arrives as a normal reply.
fn changes(reply: Result<Option<WatchResponse>, Error>, prefix_bytes: usize) -> Result<Changes, StoreError> {
    let reply = match reply.map_err(|error| StoreError(format!("the watch broke: {error}")))? {
        Some(reply) if !reply.canceled() && reply.compact_revision() == 0 => reply,
        ended => {
            return Err(StoreError(format!(
                "etcd ended the watch. {}",
                ended.as_ref().map_or("", WatchResponse::cancel_reason)
            )));
        }
    };
    let mut changes = Changes { changes: Vec::new(), revision: 0 };
    for (kind, pair) in reply.events().iter().filter_map(|event| Some((event.event_type(), event.kv()?))) {
        let entry = entry(pair, prefix_bytes);
        changes.revision = entry.modified;
        changes.changes.push(if kind == EventType::Put { Change::Put(entry) } else { Change::Delete(entry.key) });
    }
    Ok(changes)
}

#[async_trait]
impl Store for EtcdStore {
    async fn get(&self, key: &str) -> Result<Option<Entry>, StoreError> {
        let reply =
            self.request(PATIENCE, |mut member| async move { member.client.get(self.full(key), None).await }).await?;
        Ok(reply.kvs().first().map(|pair| entry(pair, self.options.prefix.len())))
    }

    async fn commit(&self, transaction: Transaction) -> Result<Option<Revision>, StoreError> {
        let guards = transaction
            .guards
            .iter()
            .map(|(key, modified)| Compare::mod_revision(self.full(key), CompareOp::Equal, *modified));
        let writes = transaction.writes.into_iter().map(|write| match write {
            Write::Put { key, value, lease } => {
                TxnOp::put(self.full(&key), value, lease.map(|lease| PutOptions::new().with_lease(lease)))
            }
            Write::Delete { key } => TxnOp::delete(self.full(&key), None),
        });
        let txn = &Txn::new().when(guards.collect::<Vec<_>>()).and_then(writes.collect::<Vec<_>>());
        let reply = self.request(PATIENCE, |mut member| async move { member.client.txn(txn.clone()).await }).await?;
        Ok(reply.succeeded().then(|| revision(reply.header())))
    }

    async fn grant(&self, ttl: Duration) -> Result<LeaseId, StoreError> {
        let seconds = ttl.as_secs_f64().ceil() as i64;
        Ok(self
            .request(PATIENCE, |mut member| async move { member.client.lease_grant(seconds, None).await })
            .await?
            .id())
    }

    async fn renew(&self, lease: LeaseId) -> Result<bool, StoreError> {
        // Opening the stream renews once; etcd-client turns a TTL of 0 in the reply into this error.
        let renew = |mut member: Member| async move {
            match member.client.lease_keep_alive(lease).await {
                Err(Error::LeaseKeepAliveError(_)) => Ok(false),
                opened => opened.map(|_| true),
            }
        };
        self.request(PATIENCE, renew).await
    }

    async fn revoke(&self, lease: LeaseId) -> Result<(), StoreError> {
        let revoke =
            |mut member: Member| async move { unless_done(member.client.lease_revoke(lease).await, Code::NotFound) };
        self.request(PATIENCE, revoke).await
    }

    async fn watch(&self, prefix: &str) -> Result<BoxStream<'static, Result<Changes, StoreError>>, StoreError> {
        let listing = self.list(prefix).await?;
        let options = &WatchOptions::new().with_prefix().with_start_revision(listing.revision + 1);
        let open = |member: Member| async move {
            let mut watches = member.client.watch_client().max_decoding_message_size(MAX_REPLY_BYTES);
            Ok((watches.watch(self.full(prefix), Some(options.clone())).await?, member.abandoned))
        };
        let prefix_bytes = self.options.prefix.len();
        let later = stream::unfold(self.request(PATIENCE, open).await?, move |(mut watch, abandoned)| async move {
            loop {
                let next = match abandoned.run_until_cancelled(watch.message()).await {
                    Some(reply) => changes(reply, prefix_bytes),
                    None => Err(StoreError("the etcd member stopped answering".to_owned())),
                };
                if !next.as_ref().is_ok_and(|next| next.changes.is_empty()) {
                    return Some((next, (watch, abandoned)));
                }
            }
        });
        Ok(stream::iter([Ok(listing)]).chain(later).boxed())
    }

    async fn compact(&self, revision: Revision) -> Result<(), StoreError> {
        let compact = |mut member: Member| async move {
            unless_done(member.client.compact(revision, None).await, Code::OutOfRange)
        };
        self.request(PAGE_PATIENCE, compact).await
    }

    async fn troubles(&self) -> Vec<String> {
        let checks = self.options.endpoints.iter().map(|endpoint| async move {
            tokio::time::timeout(CHECK_PATIENCE, self.check(endpoint)).await.unwrap_or_else(|_| Err(silent(endpoint)))
        });
        join_all(checks).await.into_iter().filter_map(|checked| Some(checked.err()?.0)).collect()
    }
}

/// Passes over the error by which etcd says that there was nothing left to do.
fn unless_done<T>(outcome: Result<T, Error>, already_done: Code) -> Result<(), Error> {
    match outcome {
        Err(error) if status_code(&error) != Some(already_done) => Err(error),
        _ => Ok(()),
    }
}
