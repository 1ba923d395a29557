//! The skills of `skillway demo`. They are Rust functions, so they need no interpreter and no sandbox.

mod files;
mod messages;
mod orders;
#[cfg(test)]
mod tests;
mod units;
mod web;

use std::{fs, path::Path, sync::Arc};

use anyhow::Context as _;
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use skillway_contract::{Cache, CacheClass, Period};
use skillway_sdk::{Context, Skill, SkillError};
pub use web::fetch_page;

/// The bundled skills, with the sample orders and downloads that they work on made in `workspace` if they are missing.
pub fn bundled(workspace: &Path) -> anyhow::Result<Vec<Skill>> {
    let prepare = || -> anyhow::Result<Arc<Path>> {
        fs::create_dir_all(workspace)?;
        orders::create_sample(workspace)?;
        files::create_sample(workspace)?;
        Ok(workspace.canonicalize()?.into())
    };
    let workspace = prepare().with_context(|| format!("cannot make the sample data in {}", workspace.display()))?;
    let seconds = |seconds| Some(Period(std::time::Duration::from_secs(seconds)));
    let cached = |skill: Skill, class, ttl| skill.with_contract(|contract| contract.cache = Some(Cache { class, ttl }));

    let convert_units = blocking("convert_units", &workspace, |_, input, _| units::convert(input)).side_effects([]);
    let disk_space = blocking("disk_space", &workspace, files::disk_space).side_effects(["read:files"]);
    let order_status = blocking("order_status", &workspace, orders::status).side_effects(["read:orders"]);
    let cancel_order = blocking("cancel_order", &workspace, orders::cancel).side_effects(["write:orders"]);
    let organize_files = blocking("organize_files", &workspace, files::organize).side_effects(["write:files"]);
    let send_message = blocking("send_message", &workspace, messages::send).side_effects(["send:message"]);
    let can_cancel = blocking("check_cancellable", &workspace, orders::check).side_effects(["read:orders"]);
    let to_markdown = blocking("html_to_markdown", &workspace, |_, input, _| web::to_markdown(input)).side_effects([]);
    let save_file = blocking("save_file", &workspace, files::save).side_effects(["write:files"]);
    Ok(vec![
        // A step for plans, which must not draw the requests that are meant for `cancel_order`.
        found_by(can_cancel, "plan_steps", &[]).with_contract(|contract| contract.optional = true),
        fetch_page(Vec::new()),
        found_by(cached(to_markdown, CacheClass::Pure, None), "web", &["turn this HTML into Markdown"]),
        found_by(save_file, "files", &["save this text as a new file", "write this out to a document"]),
        found_by(
            cached(convert_units, CacheClass::Pure, None),
            "units",
            &["convert 5 miles to kilometres", "how many pounds is 70 kg", "what is 100 fahrenheit in celsius"],
        ),
        found_by(
            cached(disk_space, CacheClass::Fresh, seconds(30)),
            "files",
            &["how much disk space is left", "is the drive nearly full"],
        ),
        found_by(
            cached(order_status, CacheClass::User, seconds(60)),
            "orders",
            &["where is my package", "has my order shipped yet", "track order A1001"],
        ),
        found_by(cancel_order, "orders", &["cancel my order", "I no longer want what I bought", "stop order A1001"]),
        found_by(organize_files, "files", &["tidy up my downloads folder", "sort these files by type"]),
        found_by(send_message, "messages", &["send a message to support", "tell the warehouse that I am running late"]),
    ])
}

/// A skill whose function works on files, and so runs off the async threads.
fn blocking<I, O>(name: &str, workspace: &Arc<Path>, run: fn(&Path, I, &Context) -> Result<O, SkillError>) -> Skill
where
    I: DeserializeOwned + JsonSchema + Send + 'static,
    O: Serialize + JsonSchema + Send + 'static,
{
    let workspace = workspace.clone();
    Skill::new(name, move |input: I, context: Context| {
        let workspace = workspace.clone();
        async move { tokio::task::spawn_blocking(move || run(&workspace, input, &context)).await? }
    })
}

fn found_by(skill: Skill, tag: &str, examples: &[&str]) -> Skill {
    skill.with_build_id(concat!("bundled-", env!("CARGO_PKG_VERSION"))).with_contract(|contract| {
        contract.tags = vec![tag.to_owned()];
        contract.examples = examples.iter().map(ToString::to_string).collect();
    })
}
