//! A tour of real calls on the bundled skills.

use clap::Args;
use serde::Serialize;
use skillway_proto::{Reason, v1::Decision};
use skillway_sdk::{Call, Client};

use super::{
    dev::{self, Mesh},
    options::Routing,
    ports::DEFAULT_ROUTER,
    until_signal,
};
use crate::{
    client::CallReport,
    output::{Output, note, print_text},
};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// Keep serving after the tour, at the usual addresses
    #[arg(long)]
    stay: bool,
    #[command(flatten)]
    routing: Routing,
}

/// What is shown, what the agent asks for, and the call that it would make of the right skill.
struct Stop(&'static str, &'static str, Option<(&'static str, &'static str)>);

const CONVERSION: Option<(&str, &str)> = Some(("convert_units", r#"{"value": 26.2, "from": "mi", "to": "km"}"#));
const LOOKUP: Option<(&str, &str)> = Some(("order_status", r#"{"order_id": "A1001"}"#));

const TOUR: [Stop; 9] = [
    Stop("A plain request finds its skill", "how many kilometres is 26.2 miles?", CONVERSION),
    Stop("A pure skill's result is cached", "convert 26.2 miles to km", CONVERSION),
    Stop(
        "A bad call is refused with what to mend",
        "where is my order?",
        Some(("order_status", r#"{"order_id": 1001}"#)),
    ),
    Stop("The mended call runs", "where is my order A1001?", LOOKUP),
    Stop("A write runs", "please cancel order A1001", Some(("cancel_order", r#"{"order_id": "A1001"}"#))),
    Stop("The write has dropped the cached lookup", "what is the status of order A1001?", LOOKUP),
    Stop(
        "A dry run changes nothing",
        "tidy up my downloads folder",
        Some(("organize_files", r#"{"folder": "downloads", "dry_run": true}"#)),
    ),
    Stop(
        "Sending needs an approval",
        "send a message to support saying that I cancelled",
        Some(("send_message", r#"{"to": "support", "text": "I cancelled order A1001."}"#)),
    ),
    Stop("When no skill fits, none is picked", "who painted the Mona Lisa?", None),
];

#[derive(Serialize)]
struct Visit {
    request: &'static str,
    pick: Option<String>,
    calls: Vec<CallReport>,
}

pub async fn run(arguments: Arguments, output: Output) -> anyhow::Result<()> {
    let workspace = tempfile::tempdir()?;
    let mut settings = dev::Arguments::temporary(&[]);
    settings.routing = arguments.routing;
    if arguments.stay {
        settings.listen = DEFAULT_ROUTER.to_owned();
    }
    let mesh = Mesh::start_temporary(settings, skillway_skill_worker::bundled(workspace.path())?).await?;
    for stop in &TOUR {
        visit(&mesh.client, stop, output).await?;
    }
    if arguments.stay {
        note("Try `skillway list`, `skillway select TEXT` and `skillway call` in another terminal.");
        until_signal(output, async { Ok(((), mesh.urls.clone())) }).await?;
    } else {
        note("Next: `skillway demo --stay` keeps this mesh up, and `skillway dev PATH` serves your own skills.");
    }
    mesh.stop().await
}

async fn visit(client: &Client, Stop(title, request, call): &Stop, output: Output) -> anyhow::Result<()> {
    let say = |line: String| (!output.json).then(|| print_text(line));
    let pick = Some(client.select(*request).await?.pick).filter(|pick| !pick.is_empty());
    say(format!("{title}\n  request  {request}\n  pick     {}", pick.as_deref().unwrap_or("none")));
    let mut calls = Vec::new();
    if let Some((skill, arguments)) = call {
        let by_name = if pick.as_deref() == Some(skill) { "" } else { "  (by name, since selection missed it)" };
        say(format!("  call     {skill} {arguments}{by_name}"));
        let call = Call::json(*skill, *arguments).user("demo");
        let mut outcome = client.invoke_raw(call.clone()).await;
        if let Some(id) = outcome
            .as_ref()
            .err()
            .filter(|error| error.is(Reason::NeedsApproval))
            .map(|error| error.approval_id.clone())
        {
            say(format!("  refused  NEEDS_APPROVAL\n  approve  {id}"));
            client.decide_approval(&id, Decision::Approve).await?;
            calls.push(CallReport::from(std::mem::replace(&mut outcome, client.invoke_raw(call.approval(id)).await)));
        }
        say(match &outcome {
            Ok(answer) if answer.error.is_none() => {
                format!("  result   {}{}", answer.output_json, if answer.cached { "  (cached)" } else { "" })
            }
            Ok(answer) => format!("  failed   {}", answer.error.clone().unwrap_or_default().message),
            Err(error) => format!("  refused  {error}"),
        });
        calls.push(outcome.into());
    }
    output.result(&Visit { request, pick, calls }, String::new);
    Ok(())
}
