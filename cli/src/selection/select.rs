use clap::Args;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use skillway_proto::{
    MeshError, Reason,
    v1::{SelectRequest, SelectResponse, TokenUse, Turn},
};
use skillway_sdk::Client;

use crate::{
    client::Connection,
    input::{self, Line},
    output::{Output, error_json, note, one_line, print_json, table, unless_empty},
};

/// Room for the longest text with every character escaped.
const MAX_LINE_BYTES: usize = 256 << 10;
const LINES_IN_FLIGHT: usize = 4;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// The request, or `-` to read one JSON string a line and print one JSON answer a line
    text: String,
    #[command(flatten)]
    context: Context,
    #[command(flatten)]
    connection: Connection,
}

/// What goes with a request's text.
#[derive(Args)]
pub struct Context {
    /// Consider only skills with one of these tags
    #[arg(long, value_name = "TAG,...", value_delimiter = ',')]
    tag: Vec<String>,
    /// An earlier turn of the conversation, oldest first, as in 'user: where is order A1001?'
    #[arg(long, value_name = "user|assistant: TEXT", value_parser = turn)]
    turn: Vec<Turn>,
    /// Argument values that are already known
    #[arg(long, value_name = "JSON")]
    known: Option<String>,
}

fn turn(text: &str) -> Result<Turn, String> {
    match text.split_once(':') {
        Some((role @ ("user" | "assistant"), text)) => Ok(Turn { role: role.into(), text: text.trim().into() }),
        _ => Err("a turn starts with `user:` or `assistant:`".into()),
    }
}

impl Context {
    pub fn request(&self, text: String) -> SelectRequest {
        SelectRequest {
            text,
            tags: self.tag.clone(),
            turns: self.turn.clone(),
            known_json: self.known.clone().unwrap_or_default(),
            ..Default::default()
        }
    }
}

impl Arguments {
    pub async fn run(self, output: Output) -> anyhow::Result<bool> {
        let client = self.connection.client()?;
        if self.text == "-" {
            return self.answer_lines(&client).await;
        }
        let selection = client.select_with(self.context.request(self.text)).await?;
        if !output.json && !selection.notice.is_empty() {
            note(&selection.notice);
        }
        output.result(&selection_json(&selection), || describe(&selection));
        Ok(true)
    }

    /// A line that is refused gets an answer too, so that the answers stay in step with the lines.
    async fn answer_lines(&self, client: &Client) -> anyhow::Result<bool> {
        let mut lines = input::lines(MAX_LINE_BYTES);
        let answers = stream::poll_fn(|context| lines.poll_recv(context))
            .map(async |line| client.select_with(self.context.request(text_on(line)?)).await);
        let (mut answers, mut all_answered) = (answers.buffered(LINES_IN_FLIGHT), true);
        while let Some(answer) = answers.next().await {
            match answer {
                Ok(selection) => print_json(&selection_json(&selection)),
                Err(error) if error.is(Reason::Unavailable) || error.is(Reason::Unauthenticated) => {
                    return Err(error.into());
                }
                Err(error) => {
                    print_json(&json!({"pick": null, "candidates": [], "error": error_json(&error)}));
                    all_answered = false;
                }
            }
        }
        Ok(all_answered)
    }
}

fn text_on(Line { number, bytes }: Line) -> Result<String, MeshError> {
    let too_large = || MeshError::new(Reason::TooLarge, format!("line {number}: a text holds 32 KiB at most"));
    serde_json::from_slice(&bytes.ok_or_else(too_large)?).map_err(|_| {
        let example = r#""where is my order?" with its quotes"#;
        MeshError::new(
            Reason::InvalidRequest,
            format!("line {number} is not a JSON string in UTF-8, such as {example}"),
        )
    })
}

pub fn selection_json(selection: &SelectResponse) -> Value {
    let candidates =
        selection.candidates.iter().map(|one| json!({"name": one.name, "score": one.score, "reasons": one.reasons}));
    json!({
        "pick": unless_empty(&selection.pick),
        "candidates": candidates.collect::<Value>(),
        "model": selection.model,
        "close": selection.close,
        "cached": selection.cached,
        "notice": unless_empty(&selection.notice),
        "tokens": tokens_json(selection.token_use),
    })
}

pub fn tokens_json(tokens: Option<TokenUse>) -> Value {
    let TokenUse { input, output } = tokens.unwrap_or_default();
    json!({"input": input, "output": output})
}

fn describe(selection: &SelectResponse) -> String {
    let pick = unless_empty(&selection.pick).unwrap_or("No skill fits.");
    let heading = format!("{pick}  (by {}{})", selection.model, if selection.close { "; a close call" } else { "" });
    let rows = selection
        .candidates
        .iter()
        .map(|one| [format!("{:.2}", one.score), one.name.clone(), one_line(&one.reasons.join("; "), 120)]);
    if selection.candidates.is_empty() {
        heading
    } else {
        format!("{heading}\n\n{}", table(["SCORE", "SKILL", "WHY"], rows))
    }
}
