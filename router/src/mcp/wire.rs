//! The parts of JSON-RPC messages that the front reads itself.

use std::{borrow::Cow, collections::HashMap};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderMap;
use rmcp::model::ProtocolVersion;
use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

pub(super) const VERSION_HEADER: &str = "mcp-protocol-version";
pub(super) const METHOD_HEADER: &str = "mcp-method";
pub(super) const NAME_HEADER: &str = "mcp-name";
pub(super) const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

#[derive(Deserialize)]
pub(super) struct Message<'a> {
    #[serde(borrow)]
    jsonrpc: Cow<'a, str>,
    pub(super) id: Option<Value>,
    pub(super) method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    pub(super) result: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CallParams {
    pub(super) name: String,
    pub(super) arguments: Option<Box<RawValue>>,
    #[serde(rename = "_meta", default)]
    pub(super) meta: Meta,
    #[serde(default)]
    pub(super) input_responses: Map<String, Value>,
    #[serde(default)]
    pub(super) request_state: String,
}

/// What the client says beside a call. The model has no say in it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Meta {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    version: Option<String>,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    pub(super) capabilities: Option<Capabilities>,
    #[serde(rename = "progressToken")]
    pub(super) progress_token: Option<Value>,
    pub(super) traceparent: String,
    pub(super) tracestate: String,
    #[serde(rename = "skillway/user")]
    pub(super) user: String,
    #[serde(rename = "skillway/conversation")]
    pub(super) conversation: String,
    #[serde(rename = "skillway/idempotency_key")]
    pub(super) idempotency_key: String,
    #[serde(rename = "skillway/approval_id")]
    pub(super) approval_id: String,
    #[serde(rename = "skillway/credentials")]
    pub(super) credentials: HashMap<String, String>,
    #[serde(rename = "skillway/labels")]
    pub(super) labels: HashMap<String, String>,
}

impl Meta {
    /// Whether the request is of a revision with no handshake, in which each request stands alone.
    pub(super) fn stands_alone(&self) -> bool {
        self.version.as_deref().is_some_and(has_no_handshake)
    }
}

fn has_no_handshake(version: &str) -> bool {
    version >= ProtocolVersion::V_2026_07_28.as_str()
}

#[derive(Default, Deserialize)]
pub(super) struct Capabilities {
    elicitation: Option<Map<String, Value>>,
}

impl Capabilities {
    /// A client that names no mode has the form mode.
    pub(super) fn shows_forms(&self) -> bool {
        self.elicitation.as_ref().is_some_and(|modes| modes.contains_key("form") || !modes.contains_key("url"))
    }
}

/// A name in the form that a header has for any text.
pub(super) fn encoded_name(name: &str) -> String {
    format!("=?base64?{}?=", BASE64_STANDARD.encode(name))
}

impl<'a> Message<'a> {
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str(text).ok().filter(|message: &Self| message.jsonrpc == "2.0")
    }

    pub(super) fn params_of<T: Deserialize<'a>>(&self, method: &str) -> Option<T> {
        self.params
            .filter(|_| self.method.as_deref() == Some(method))
            .and_then(|params| serde_json::from_str(params.get()).ok())
    }

    /// The client's capabilities, if this is `initialize`.
    pub(super) fn handshake(&self) -> Option<Capabilities> {
        #[derive(Deserialize)]
        struct Params {
            capabilities: Capabilities,
        }
        self.params_of("initialize").map(|params: Params| params.capabilities)
    }

    /// The id and parameters, if this is a `tools/call` with nothing wrong in it or in its headers.
    pub(super) fn tool_call(&self, headers: &HeaderMap) -> Option<(Value, CallParams)> {
        let params: CallParams = self.params_of("tools/call")?;
        let header = |name: &str| {
            let mut values = headers.get_all(name).iter();
            values.next().map(|value| value.to_str().ok().filter(|_| values.next().is_none()).unwrap_or_default())
        };
        let version = header(VERSION_HEADER);
        let is_known = |version: &str| ProtocolVersion::KNOWN_VERSIONS.iter().any(|known| known.as_str() == version);
        let needs_meta = version.is_some_and(has_no_handshake) || params.meta.version.is_some();
        let has_meta = params.meta.version.as_deref() == version && params.meta.capabilities.is_some();
        let is_sound = version.is_none_or(is_known) && (has_meta || !needs_meta);
        let is_mirrored = || {
            header(METHOD_HEADER) == self.method.as_deref()
                && header(NAME_HEADER).is_some_and(|name| name == params.name || name == encoded_name(&params.name))
        };
        let id = self.id.clone().filter(|id| id.is_string() || id.is_number())?;
        (is_sound && (!params.meta.stands_alone() || is_mirrored())).then_some((id, params))
    }
}
