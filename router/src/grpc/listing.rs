//! What a caller can learn about the skills that it may call.

use std::{borrow::Cow, ops::Bound, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream::BoxStream};
use imbl::ordmap::DiffItem;
use prost::Message;
use skillway_contract::{Contract, Requirement, Schema};
use skillway_proto::{MeshError, Reason, v1};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Code, Status};

use crate::{
    caller::{Caller, Envelope},
    catalogue::{Skill, Snapshot, unknown_skill},
    mesh::Mesh,
    path::CallPath,
    tools::{Format, tool_name},
    workers::pick,
};

const DEFAULT_PAGE_SKILLS: usize = 500;
const MAX_PAGE_SKILLS: usize = 1000;
const PAGE_BYTES: usize = 2 << 20;
const TOKEN_CHECK_INTERVAL: Duration = Duration::from_secs(1);
const READ_PATIENCE: Duration = Duration::from_secs(10);

pub(crate) fn is_listed(skill: &Skill, caller: &Caller) -> bool {
    skill.is_offered() && caller.may_call(&skill.form.contract)
}

fn describe(mesh: &Mesh, caller: &Caller, skill: &Skill) -> v1::Skill {
    let (form, contract) = (&skill.form, &skill.form.contract);
    v1::Skill {
        name: contract.name.clone(),
        tool_name: tool_name(contract),
        version: form.version.clone(),
        description: contract.description.clone(),
        tags: contract.tags.clone(),
        input_schema_json: contract.input_schema.as_ref().map_or("{}", Schema::as_str).to_owned(),
        output_schema_json: contract.published_output_schema().as_deref().map_or("", Schema::as_str).to_owned(),
        level: contract.level() as u32,
        fingerprint: form.fingerprint.clone(),
        workers: skill.slots.len() as u32,
        needs_approval: caller.needs_approval(mesh, contract),
        deprecation: mesh.catalogue.deprecation_for(caller, skill),
        degraded: skill.is_degraded(),
        unavailable: skill
            .refusal(caller, |caller, name| mesh.catalogue.may_know(caller, name))
            .map(|refusal| refusal.message.clone())
            .unwrap_or_default(),
    }
}

pub(super) fn list(
    mesh: &Mesh,
    caller: &Caller,
    request: &v1::ListSkillsRequest,
) -> Result<v1::ListSkillsResponse, MeshError> {
    let (snapshot, format) = (mesh.catalogue.snapshot()?, Format::requested(&request.tool_format)?);
    let size =
        if request.page_size == 0 { DEFAULT_PAGE_SKILLS } else { MAX_PAGE_SKILLS.min(request.page_size as usize) };
    let tagged = |skill: &Skill| {
        request.tags.is_empty() || skill.form.contract.tags.iter().any(|tag| request.tags.contains(tag))
    };
    let from_token = snapshot.skills.range::<_, str>((Bound::Included(request.page_token.as_str()), Bound::Unbounded));
    let (mut page, mut bytes) = (v1::ListSkillsResponse::default(), 0);
    for (name, skill) in from_token.filter(|(_, skill)| is_listed(skill, caller) && tagged(skill)) {
        if page.skills.len() == size || bytes >= PAGE_BYTES {
            page.next_page_token = name.to_string();
            break;
        }
        let skill = describe(mesh, caller, skill);
        // A definition repeats the description and the schema.
        bytes += skill.encoded_len() * (1 + usize::from(format.is_some()));
        page.skills.push(skill);
    }
    let contracts = page.skills.iter().map(|skill| &*snapshot.skills[skill.name.as_str()].form.contract);
    page.tools_json = format.map(|format| format.tools(contracts)).unwrap_or_default();
    Ok(page)
}

/// `name` may pin a range, as in a call.
pub(crate) fn get(mesh: &Mesh, caller: &Caller, name: &str) -> Result<v1::GetSkillResponse, MeshError> {
    let wanted: Requirement =
        name.parse().map_err(|message: String| MeshError::new(Reason::InvalidRequest, message))?;
    let stable = mesh.catalogue.find(&wanted.name, caller)?;
    let skill = stable
        .versions()
        .find(|skill| wanted.admits(skill.version()) && caller.may_call(&skill.form.contract))
        .ok_or_else(|| unknown_skill(name))?;
    Ok(v1::GetSkillResponse {
        skill: Some(describe(mesh, caller, skill)),
        contract_json: published(mesh, caller, &skill.form.contract).to_json(),
    })
}

/// The contract with its redacted schema, and without the skills that are hidden from the caller.
fn published(mesh: &Mesh, caller: &Caller, contract: &Contract) -> Contract {
    let mut shown =
        Contract { output_schema: contract.published_output_schema().map(Cow::into_owned), ..contract.clone() };
    let is_known = |name: &String| mesh.catalogue.may_know(caller, name);
    shown.prefer_over.retain(is_known);
    shown.dependencies.retain(|dependency| is_known(&dependency.name));
    shown.variants.retain(|variant| variant.skill.as_ref().is_none_or(is_known));
    shown.fallback.iter_mut().for_each(|fallback| drop(fallback.skill.take_if(|name| !is_known(name))));
    shown
}

pub(crate) async fn read(
    path: &CallPath,
    caller: &Caller,
    request: v1::ReadSkillRequest,
) -> Result<v1::ReadSkillResponse, MeshError> {
    let skill = path.mesh.catalogue.find(&request.name, caller)?;
    let request = v1::ReadFileRequest {
        skill: request.name,
        version: skill.form.version.clone(),
        path: request.path,
        offset: request.offset,
    };
    let mut tried = Vec::new();
    while let Some(slot) =
        pick(&skill.slots, |slot| tried.len() < 3 && !tried.iter().any(|other| Arc::ptr_eq(other, slot)))
    {
        tried.push(slot.clone());
        let Ok(channel) = slot.worker.channel(path.index).await else { continue };
        let missing = match tokio::time::timeout(READ_PATIENCE, channel.client.clone().read_file(request.clone())).await
        {
            Ok(Ok(response)) => return Ok(v1::ReadSkillResponse { content: response.into_inner().content }),
            Ok(Err(status)) if status.code() == Code::NotFound => status.message().to_owned(),
            Ok(Err(status)) if status.code() == Code::Unimplemented => {
                format!("{} has no instructions or files", request.skill)
            }
            _ => continue,
        };
        return Err(MeshError::new(Reason::NotFound, missing));
    }
    Err(MeshError::new(Reason::NoWorker, format!("no worker of {} can be reached", request.skill)))
}

type Feed = mpsc::Sender<Result<v1::WatchSkillsResponse, Status>>;

/// A slow watcher costs one snapshot, however much it has missed.
pub(crate) async fn watch(
    mesh: Arc<Mesh>,
    envelope: Arc<Envelope>,
) -> Result<BoxStream<'static, Result<v1::WatchSkillsResponse, Status>>, MeshError> {
    Caller::of(&mesh, &envelope).await?;
    mesh.catalogue.snapshot()?;
    let (feed, changes) = mpsc::channel(1);
    tokio::spawn(async move {
        let error = tokio::select! {
            Err(error) = follow(&mesh, &envelope, &feed) => error,
            () = mesh.drain.cancelled() => MeshError::new(Reason::Unavailable, "the router is shutting down; watch another"),
            () = feed.closed() => return,
        };
        let _ = feed.send(Err(error.into())).await;
    });
    Ok(ReceiverStream::new(changes).boxed())
}

async fn follow(mesh: &Mesh, envelope: &Envelope, feed: &Feed) -> Result<std::convert::Infallible, MeshError> {
    let mut told: Option<(Arc<Snapshot>, Caller)> = None;
    loop {
        let (snapshot, caller) = (mesh.catalogue.snapshot()?, Caller::of(mesh, envelope).await?);
        let names = names_to_compare(told.as_ref(), &snapshot, &caller);
        let view = |(snapshot, caller): (&Snapshot, &Caller), name: &str| {
            snapshot
                .skills
                .get(name)
                .filter(|skill| is_listed(skill, caller))
                .map(|skill| describe(mesh, caller, skill))
        };
        let (mut message, mut bytes, mut any) = (v1::WatchSkillsResponse::default(), 0, told.is_none());
        for name in names {
            match (
                told.as_ref().and_then(|(snapshot, caller)| view((snapshot, caller), &name)),
                view((&snapshot, &caller), &name),
            ) {
                (before, now) if before == now => continue,
                (_, Some(now)) => message.changed.push(now),
                (_, None) => message.removed.push(name.to_string()),
            }
            (any, bytes) = (true, bytes + name.len() + message.changed.last().map_or(0, Message::encoded_len));
            if bytes >= PAGE_BYTES {
                let _ = feed.send(Ok(std::mem::take(&mut message))).await;
                bytes = 0;
            }
        }
        if any {
            let _ = feed.send(Ok(v1::WatchSkillsResponse { synced: true, ..message })).await;
        }
        let changed = mesh.catalogue.wait_for(|now| !Arc::ptr_eq(now, &snapshot));
        let _ = tokio::time::timeout(TOKEN_CHECK_INTERVAL, changed).await;
        told = Some((snapshot, caller));
    }
}

/// The skills that have changed, or all of them if the caller's grants may have.
fn names_to_compare(told: Option<&(Arc<Snapshot>, Caller)>, snapshot: &Snapshot, caller: &Caller) -> Vec<Arc<str>> {
    match told {
        None => snapshot.skills.keys().cloned().collect(),
        Some((before, was)) if was.is(caller) => {
            let differences = before.skills.diff(&snapshot.skills);
            differences
                .map(
                    |(DiffItem::Add(name, _) | DiffItem::Remove(name, _) | DiffItem::Update { new: (name, _), .. })| {
                        name.clone()
                    },
                )
                .collect()
        }
        Some((before, _)) => snapshot
            .skills
            .keys()
            .chain(before.skills.keys().filter(|name| !snapshot.skills.contains_key(*name)))
            .cloned()
            .collect(),
    }
}
