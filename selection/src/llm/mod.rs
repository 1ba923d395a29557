//! The LLM client: chat completions with a JSON reply, at temperature 0.
//!
//! The system message is ours alone. All that users and skill authors wrote travels as JSON strings in the user
//! message, and whatever comes back is checked before it is used.

mod fill;
mod grounding;
mod pick;
mod plan;

pub use fill::{Filled, Missing, Rejection, fill};
pub use plan::{Planned, Step, asks_for_several, clauses};
use serde::Deserialize;
use serde_json::{Value, json};
use skillway_contract::json::Json;
use tokio::sync::Semaphore;

use crate::{LlmOptions, Request, Tokens, http};

const MAX_REQUESTS: usize = 64;
const MALFORMED: &str = "its reply is malformed";

pub struct Llm {
    options: LlmOptions,
    requests: Semaphore,
}

/// One question to the LLM.
struct Prompt {
    instructions: &'static str,
    data: String,
    /// The schema of the reply, and whether it keeps to the subset that OpenAI can enforce.
    reply: Value,
    strict: bool,
    max_tokens: u32,
}

#[derive(Deserialize)]
struct Completion {
    choices: Vec<Choice>,
    usage: Option<Tokens>,
}

#[derive(Deserialize)]
struct Choice {
    message: Message,
}

#[derive(Deserialize)]
struct Message {
    content: Option<String>,
}

impl Llm {
    pub fn new(options: LlmOptions) -> Self {
        Self { options, requests: Semaphore::new(MAX_REQUESTS) }
    }

    /// The JSON object that the LLM answers with. What it used is added to `tokens` even if the answer is no good.
    async fn ask(&self, prompt: Prompt, tokens: &mut Tokens) -> Result<Json<'static>, String> {
        let _place = self.requests.try_acquire().map_err(|_| format!("{MAX_REQUESTS} requests to it are under way"))?;
        let body = json!({
            "model": self.options.endpoint.model,
            "temperature": 0,
            "max_tokens": prompt.max_tokens,
            "messages": [
                {"role": "system", "content": prompt.instructions},
                // Servers read `<|im_end|>` and its like as control tokens wherever they stand.
                {"role": "user", "content": prompt.data.replace('<', "\\u003c")},
            ],
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": prompt.strict, "schema": prompt.reply},
            },
        });
        let completion: Completion =
            http::post(&self.options.endpoint, "chat/completions", body.to_string(), self.options.timeout).await?;
        *tokens += completion.usage.unwrap_or_default();
        let content =
            completion.choices.into_iter().next().and_then(|choice| choice.message.content).unwrap_or_default();
        // A server that ignores `response_format` tends to put the object in a code fence.
        let object = content.find('{').zip(content.rfind('}')).and_then(|(start, end)| content.get(start..=end));
        let object = object.and_then(|object| Json::parse(object).ok());
        object.map(|object| object.to_static()).ok_or_else(|| MALFORMED.into())
    }
}

fn turns(request: &Request) -> Value {
    let role = |from_user: bool| if from_user { "user" } else { "assistant" };
    request.turns.iter().map(|turn| json!({"from": role(turn.from_user), "text": turn.text})).collect()
}

fn clipped(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
