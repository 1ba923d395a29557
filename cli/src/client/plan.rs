//! `plan`.

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use serde_json::{Value, value::RawValue};
use skillway_contract::{
    Period,
    json::Json,
    manifest::{Document, FileError},
};
use skillway_proto::v1::{self, PlanReport, PlanStatus, PlanStep, RunPlanRequest, StepState, run_plan_response::Event};
use skillway_transport::SetupError;

use super::{Connection, call::OnBehalf};
use crate::output::{Output, embedded, error_json, indented, note, one_line, table};

/// Where a plan comes from.
#[derive(Args)]
pub struct Source {
    /// A plan in JSON or YAML, or `-` to read one from standard input
    #[arg(value_name = "FILE", required_unless_present = "want", conflicts_with_all = ["want", "using"])]
    file: Option<PathBuf>,
    /// Plan for these fields, working back from them through the skills' schemas
    #[arg(long, value_name = "FIELD,...", value_delimiter = ',')]
    want: Vec<String>,
    /// Skills that the plan may use although they have side effects
    #[arg(long, value_name = "SKILL,...", value_delimiter = ',')]
    using: Vec<String>,
    /// The fields at hand, which are added to the plan's own `input`
    #[arg(long, value_name = "JSON")]
    input: Option<String>,
}

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// Only check the plan, and show its steps, side effects, approvals and cost
    #[arg(long)]
    dry_run: bool,
    /// Sent again with this key, the plan goes on where it stopped and repeats no write
    #[arg(long, value_name = "KEY")]
    key: Option<String>,
    /// The deadline for the whole plan
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Period>,
    #[command(flatten)]
    on_behalf: OnBehalf,
    #[command(flatten)]
    connection: Connection,
}

impl Source {
    pub fn plan_json(&self) -> anyhow::Result<String> {
        let text = match &self.file {
            Some(file) => read(file)?,
            None => serde_json::json!({"want": self.want, "using": self.using}).to_string(),
        };
        let (Some(input), Ok(Json::Object(mut plan))) = (&self.input, Json::parse(&text)) else { return Ok(text) };
        let Json::Object(mut fields) = Json::parse(input).map_err(|error| SetupError(format!("--input: {error}")))?
        else {
            return Err(SetupError("--input must be a JSON object".to_owned()).into());
        };
        for (_, own) in plan.extract_if(.., |(key, _)| key == "input") {
            let kept: Vec<_> = own
                .members()
                .iter()
                .filter(|(name, _)| fields.iter().all(|(given, _)| given != name))
                .cloned()
                .collect();
            fields.extend(kept);
        }
        plan.push(("input".into(), Json::Object(fields)));
        Ok(Json::Object(plan).to_string())
    }
}

fn read(file: &std::path::Path) -> Result<String, FileError> {
    let text =
        if file.as_os_str() == "-" { crate::input::text()? } else { skillway_contract::manifest::read_text(file)? };
    // YAML's parser has budgets that a large JSON plan would pass.
    if Json::parse(&text).is_ok() {
        return Ok(text);
    }
    Ok(Document::from_yaml(file, &text, 1)?.read::<Box<RawValue>>()?.get().to_owned())
}

/// A plan's report as `--json` prints it.
#[derive(Serialize)]
pub struct Report<'a> {
    status: String,
    output: Option<Box<RawValue>>,
    error: Option<Value>,
    steps: Vec<StepReport<'a>>,
    estimated_tokens: u64,
    planning_us: u64,
}

#[derive(Serialize)]
struct StepReport<'a> {
    id: &'a str,
    skill: &'a str,
    version: &'a str,
    state: String,
    arguments: Option<Box<RawValue>>,
    needs: &'a [String],
    level: u32,
    side_effects: &'a [String],
    needs_approval: bool,
    estimated_tokens: u64,
    output: Option<Box<RawValue>>,
    error: Option<Value>,
    run_id: &'a str,
    replayed: bool,
    fallback: bool,
}

impl<'a> From<&'a PlanReport> for Report<'a> {
    fn from(report: &'a PlanReport) -> Self {
        let step = |step: &'a PlanStep| StepReport {
            id: &step.id,
            skill: &step.skill,
            version: &step.version,
            state: step.state().label(),
            arguments: embedded(&step.arguments_json),
            needs: &step.needs,
            level: step.level,
            side_effects: &step.side_effects,
            needs_approval: step.needs_approval,
            estimated_tokens: step.estimated_tokens,
            output: embedded(&step.output_json),
            error: step.error.as_ref().map(error_json),
            run_id: &step.run_id,
            replayed: step.replayed,
            fallback: step.fallback,
        };
        let (estimated_tokens, planning_us) = (report.estimated_tokens, report.planning_us);
        Self {
            status: report.status().label(),
            output: embedded(&report.output_json),
            error: report.error.as_ref().map(error_json),
            steps: report.steps.iter().map(step).collect(),
            estimated_tokens,
            planning_us,
        }
    }
}

pub fn describe(report: &PlanReport) -> String {
    let id = |step: &PlanStep| one_line(&step.id, 128);
    if report.status() == PlanStatus::Planned {
        let row = |step: &PlanStep| {
            let approval = if step.needs_approval { "needed" } else { "" }.to_owned();
            let [needs, effects] = [&step.needs, &step.side_effects].map(|names| one_line(&names.join(", "), 200));
            [
                id(step),
                format!("{} {}", step.skill, step.version),
                needs,
                effects,
                approval,
                step.estimated_tokens.to_string(),
            ]
        };
        let steps =
            table(["STEP", "SKILL", "AFTER", "SIDE EFFECTS", "APPROVAL", "TOKENS"], report.steps.iter().map(row));
        return format!("{steps}\n\nNothing was run. The estimated cost is {} tokens.", report.estimated_tokens);
    }
    let cause = |error: &v1::Error| one_line(&format!("{}: {}", error.reason, error.message), 600);
    let row = |step: &PlanStep| {
        let marks = [(step.replayed, " (earlier try)"), (step.fallback, " (fallback)")]
            .map(|(is_set, mark)| if is_set { mark } else { "" });
        let detail = step.error.as_ref().map_or_else(|| one_line(&step.output_json, 100), cause);
        [id(step), step.skill.clone(), step.state().label() + &marks.concat(), detail]
    };
    let steps = table(["STEP", "SKILL", "STATE", "RESULT"], report.steps.iter().map(row));
    let outcome = report.error.as_ref().map_or_else(|| indented(&report.output_json), cause);
    format!("{steps}\n\n{}\n{outcome}", report.status().label()).trim_end().to_owned()
}

pub async fn run(arguments: Arguments, output: Output) -> anyhow::Result<bool> {
    let call = arguments.on_behalf.request()?;
    let request = RunPlanRequest {
        plan_json: arguments.source.plan_json()?,
        dry_run: arguments.dry_run,
        idempotency_key: arguments.key.unwrap_or_default(),
        timeout_ms: arguments.timeout.map_or(0, |timeout| timeout.0.as_millis().max(1) as u64),
        user: call.user,
        conversation: call.conversation,
        credentials: call.credentials,
        labels: call.labels,
    };
    let show = |event: &Event| match event {
        Event::Step(step) if step.state() == StepState::Running => {
            note(format!("{}: running", one_line(&step.id, 128)))
        }
        Event::Progress(news) => {
            note(one_line(&format!("{}: {}", news.step, news.progress.clone().unwrap_or_default().message), 400))
        }
        _ => {}
    };
    let report = arguments.connection.client()?.run_plan(request, show).await?;
    output.result(&Report::from(&report), || describe(&report));
    Ok(matches!(report.status(), PlanStatus::Planned | PlanStatus::Success | PlanStatus::Partial))
}
