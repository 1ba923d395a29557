//! The selector as a whole, with the real model.

mod picking;
mod review;

use std::sync::Arc;

use serde_json::{Value, json};
use skillway_contract::Contract;

use crate::{Model, Options, Request, Selection, Selector};

fn contract(fields: Value) -> Arc<Contract> {
    Arc::new(Contract::from_json(&fields.to_string()).unwrap())
}

fn shop() -> Vec<Arc<Contract>> {
    let skills = [
        json!({"name": "order_status", "description": "Looks up where an order is.", "tags": ["orders"]}),
        json!({"name": "cancel_order", "description": "Cancels an order that has not shipped.", "tags": ["orders"]}),
        json!({"name": "cancel_subscription", "description": "Cancels a monthly subscription plan."}),
        json!({"name": "weather", "description": "Gives the weather forecast for a city."}),
        json!({"name": "convert_units", "description": "Converts lengths, weights and temperatures between units."}),
        json!({"name": "send_email", "description": "Sends an email to a contact."}),
    ];
    skills.map(contract).into()
}

fn selector_with(model: Model, more: &[Value]) -> Selector {
    let selector = Selector::start(Options { model, ..Options::default() });
    selector.update(shop().into_iter().chain(more.iter().cloned().map(contract)).collect(), Vec::new());
    selector
}

fn selector(more: &[Value]) -> Selector {
    selector_with(Model::Default, more)
}

async fn select(selector: &Selector, request: &Request) -> Selection {
    selector.caught_up().await;
    selector.select(request).await.unwrap()
}

async fn pick(selector: &Selector, text: &str) -> String {
    select(selector, &Request::new(text)).await.pick.unwrap_or_else(|| "none".into())
}

fn shortlist(selection: &Selection) -> Vec<&str> {
    selection.candidates.iter().map(|candidate| &*candidate.contract.name).collect()
}
