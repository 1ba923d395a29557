use std::path::Path;

use rusqlite::{Connection, OptionalExtension};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillway_sdk::{Context, SkillError};

const SAMPLE: &str = "
    PRAGMA user_version = 1;
    CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY COLLATE NOCASE, item TEXT NOT NULL, status TEXT NOT NULL);
    INSERT OR IGNORE INTO orders VALUES
        ('A1001', 'Desk lamp', 'processing'),
        ('A1002', 'Walking boots', 'shipped'),
        ('A1003', 'Coffee grinder', 'delivered'),
        ('A1004', 'Notebook', 'processing');";

/// Looks up where an order is: being processed, shipped, delivered or cancelled.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Lookup {
    /// The order's number, such as A1001.
    order_id: String,
}

/// Cancels an order that has not shipped yet.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Cancellation {
    /// The order's number, such as A1001.
    order_id: String,
}

/// Gives an order if it can still be cancelled, and fails with the reason if it cannot.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Check {
    /// The order's number, such as A1001.
    order_id: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Order {
    order_id: String,
    item: String,
    /// processing, shipped, delivered or cancelled.
    status: String,
    can_cancel: bool,
}

fn open(workspace: &Path) -> rusqlite::Result<Connection> {
    Connection::open(workspace.join("orders.sqlite"))
}

pub(super) fn create_sample(workspace: &Path) -> rusqlite::Result<()> {
    open(workspace)?.execute_batch(SAMPLE)
}

fn find(database: &Connection, id: &str) -> Result<Order, SkillError> {
    let query = "SELECT id, item, status, status = 'processing' FROM orders WHERE id = ?1";
    let order = database.query_row(query, [id], |row| {
        Ok(Order { order_id: row.get(0)?, item: row.get(1)?, status: row.get(2)?, can_cancel: row.get(3)? })
    });
    order.optional()?.ok_or_else(|| SkillError::new("order not found").with_code("NOT_FOUND"))
}

pub(super) fn status(workspace: &Path, input: Lookup, _: &Context) -> Result<Order, SkillError> {
    find(&open(workspace)?, &input.order_id)
}

pub(super) fn cancel(workspace: &Path, input: Cancellation, context: &Context) -> Result<Order, SkillError> {
    let database = open(workspace)?;
    let update = "UPDATE orders SET status = 'cancelled' WHERE id = ?1 AND status = 'processing'";
    if database.execute(update, [&input.order_id])? > 0 {
        context.side_effect("write:orders");
    }
    let order = find(&database, &input.order_id)?;
    if order.status == "cancelled" { Ok(order) } else { Err(too_late(&order)) }
}

pub(super) fn check(workspace: &Path, input: Check, _: &Context) -> Result<Order, SkillError> {
    let order = find(&open(workspace)?, &input.order_id)?;
    if order.can_cancel { Ok(order) } else { Err(too_late(&order)) }
}

fn too_late(order: &Order) -> SkillError {
    SkillError::new(format!("order {} has already been {}", order.order_id, order.status)).with_code("TOO_LATE")
}
