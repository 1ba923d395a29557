//! What rmcp asks of the router.

use std::sync::Arc;

use futures_util::{StreamExt, stream::BoxStream};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, GetSkillRequestParams, GetSkillResult, ListResourcesResult,
        ListSkillsResult, ListToolsResult, PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse,
        SKILLS_EXTENSION_ID, ServerConfig, SubscriptionFilter,
    },
    service::{RequestContext, SubscriptionContext},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use skillway_contract::{Level, Verb};
use skillway_proto::{MeshError, Reason};

use super::{
    content::deprecation_notice,
    skills::{self, Library, Manifests},
    toolbox,
};
use crate::{
    caller::{Caller, Envelope},
    catalogue::Skill,
    grpc::listing,
    mesh::Mesh,
    path::CallPath,
    report::error_json,
    tools::{self, CALL, FIND, PLAN, READ},
};

type Context = RequestContext<RoleServer>;

#[derive(Clone)]
pub(super) struct Handler {
    pub(super) path: CallPath,
    pub(super) manifests: Manifests,
}

fn protocol_error(error: MeshError) -> ErrorData {
    let (message, data) = (error.message.clone(), Some(error_json(&error)));
    if error.is(Reason::NotFound) || error.is(Reason::UnknownSkill) {
        ErrorData::resource_not_found(message, data)
    } else {
        ErrorData::internal_error(message, data)
    }
}

fn typed<T: DeserializeOwned>(value: Value) -> Result<T, ErrorData> {
    serde_json::from_value(value).map_err(|error| ErrorData::internal_error(error.to_string(), None))
}

fn envelope(context: &Context) -> Envelope {
    context.extensions.get::<http::request::Parts>().map(|head| Envelope::read(&head.headers)).unwrap_or_default()
}

fn cursor(request: Option<PaginatedRequestParams>) -> String {
    request.and_then(|request| request.cursor).unwrap_or_default()
}

/// An item for each change to the caller's skills from now on.
pub(super) async fn changes(path: &CallPath, envelope: Arc<Envelope>) -> Result<BoxStream<'static, ()>, MeshError> {
    let messages = listing::watch(path.mesh.clone(), envelope).await?;
    let mut changes =
        messages.filter_map(|message| std::future::ready(message.is_ok_and(|message| message.synced).then_some(())));
    changes.next().await;
    Ok(changes.boxed())
}

/// Before 2026-07-28 a property's schema cannot be `true` or `false`, and clients refuse the whole list for one.
fn with_object_properties(mut schema: Value) -> Value {
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for property in properties.into_iter().flat_map(|named| named.values_mut()) {
        if let Some(allows_any) = property.as_bool() {
            *property = if allows_any { json!({}) } else { json!({"not": {}}) };
        }
    }
    schema
}

/// A client refuses a result that breaks it, so it is given only if every version and stand-in that may answer has it.
fn output_schema(mesh: &Mesh, skill: &Skill) -> Option<Value> {
    let own = skill.form.contract.published_output_schema()?;
    let stand_ins = skill.form.contract.stand_ins().filter_map(|name| mesh.catalogue.get(name).ok());
    let mut others = stand_ins.chain(skill.others.iter().filter(|other| other.is_offered()).cloned());
    let is_shared = others.all(|other| other.form.contract.published_output_schema().as_ref() == Some(&own));
    Some(own.to_value()).filter(|schema| is_shared && schema.is_object())
}

fn tool(mesh: &Mesh, caller: &Caller, skill: &Skill) -> Value {
    let contract = &skill.form.contract;
    let mut description = tools::description(contract);
    if let Some(notice) = mesh.catalogue.deprecation_for(caller, skill) {
        description = format!("{description}\n{}", deprecation_notice(&notice));
    }
    // A skill does what its dependencies do. One that declares nothing may do anything.
    let reach = mesh.catalogue.reach(skill);
    let may = |fits: fn(Verb, &str) -> bool| {
        let mut declared = reach.forms.iter().map(|form| form.contract.side_effects.as_ref());
        declared.any(|effects| {
            effects.is_none_or(|effects| effects.iter().any(|effect| fits(effect.verb, &effect.resource)))
        })
    };
    let mut tool = json!({
        "name": tools::tool_name(contract),
        "title": contract.name,
        "description": description,
        "inputSchema": with_object_properties(tools::parameters(contract).to_value()),
        "annotations": {
            "readOnlyHint": reach.level == Level::Read,
            // A write may replace what was there.
            "destructiveHint": reach.level > Level::Read && may(|verb, _| !matches!(verb, Verb::Read | Verb::Send)),
            "idempotentHint": reach.idempotent,
            "openWorldHint": may(|verb, resource| matches!(verb, Verb::Send | Verb::Call) || resource == "network"),
        },
    });
    if let Some(schema) = output_schema(mesh, skill) {
        tool["outputSchema"] = with_object_properties(schema);
    }
    tool
}

/// Every skill of a small catalogue; of a large one, the pinned skills and the toolbox.
fn list_tools(mesh: &Mesh, caller: &Caller) -> Result<Vec<Value>, MeshError> {
    let (snapshot, most) = (mesh.catalogue.snapshot()?, mesh.options.mcp_max_tools);
    let listed = || snapshot.skills.values().filter(|skill| listing::is_listed(skill, caller));
    let (skills, toolbox): (Vec<_>, &[&str]) = if listed().nth(most).is_some() {
        // By the map's keys, since a look at each of 100,000 skills would take 15 ms.
        let pinned = snapshot.skills.iter().filter(|(name, _)| mesh.options.pins(name)).map(|(_, skill)| skill);
        (pinned.filter(|skill| listing::is_listed(skill, caller)).collect(), &[FIND, CALL, READ, PLAN])
    } else {
        (listed().collect(), if listed().any(|skill| skills::is_skill_md(skill)) { &[READ] } else { &[] })
    };
    let toolbox = toolbox.iter().map(|name| toolbox::definition(name));
    Ok(skills.into_iter().map(|skill| tool(mesh, caller, skill)).chain(toolbox).collect())
}

impl Handler {
    async fn caller(&self, context: &Context) -> Result<Caller, ErrorData> {
        Caller::of(&self.path.mesh, &envelope(context)).await.map_err(protocol_error)
    }

    async fn library(&self, context: &Context) -> Result<Library<'_>, ErrorData> {
        Ok(Library { path: &self.path, caller: self.caller(context).await?, manifests: &self.manifests })
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let capabilities = json!({
            "tools": {"listChanged": true},
            "resources": {"listChanged": true},
            "extensions": {SKILLS_EXTENSION_ID: {}},
        });
        let mut info = ServerConfig::default();
        info.capabilities = typed(capabilities).expect("valid capabilities");
        (info.server_info.name, info.server_info.version) =
            ("skillway".to_owned(), env!("CARGO_PKG_VERSION").to_owned());
        info
    }

    async fn list_tools(
        &self,
        request: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        if !cursor(request).is_empty() {
            return Err(ErrorData::invalid_params("the list of tools has one page", None));
        }
        typed(json!({"tools": list_tools(&self.path.mesh, &self.caller(&context).await?).map_err(protocol_error)?}))
    }

    /// Only a call that the front could not read comes here.
    async fn call_tool(&self, _: CallToolRequestParams, _: Context) -> Result<CallToolResponse, ErrorData> {
        Err(ErrorData::invalid_params("the call has a field twice, or a field of the wrong type in `_meta`", None))
    }

    async fn list_resources(
        &self,
        request: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        typed(self.library(&context).await?.resources(&cursor(request)).map_err(protocol_error)?)
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let contents = self.library(&context).await?.read(&request.uri).await.map_err(|error| ErrorData {
            data: Some(json!({"uri": request.uri, "reason": error.reason})),
            ..protocol_error(error)
        })?;
        typed(json!({"contents": [contents]})).map(ReadResourceResponse::Complete)
    }

    async fn list_skills(
        &self,
        request: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListSkillsResult, ErrorData> {
        typed(self.library(&context).await?.list(&cursor(request)).await.map_err(protocol_error)?)
    }

    async fn get_skill(&self, request: GetSkillRequestParams, context: Context) -> Result<GetSkillResult, ErrorData> {
        let found =
            self.library(&context).await?.get(&request.uri).await.map_err(|error| match error.is(Reason::NoWorker) {
                true => protocol_error(error),
                false => ErrorData::invalid_params(error.message.clone(), None),
            });
        found.map(GetSkillResult::new)
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let envelope = Arc::new(envelope(context.request_context()));
        let mut changes = changes(&self.path, envelope).await.map_err(protocol_error)?;
        while let Some(Some(())) = context.request_context().ct.run_until_cancelled(changes.next()).await {
            // The sink refuses the kind that the client has not asked for.
            let _ = context.sink().notify_tool_list_changed().await;
            let _ = context.sink().notify_resource_list_changed().await;
        }
        Ok(())
    }
}
