//! What makes two contracts the same skill, and the same form of it.

use std::collections::BTreeSet;

use crate::{Contract, Digest, Schema, json::Json};

impl Contract {
    /// The parts that callers rely on, each as canonical JSON. A part that is absent is left out, so that a part added
    /// in a later release changes no stored fingerprint.
    fn interface(&self) -> Vec<(&'static str, String)> {
        let schema = |schema: &Option<Schema>| schema.as_ref().map(|schema| schema.to_json().canonical());
        let set = |items: BTreeSet<String>| serde_json::json!(items).to_string();
        let parts = [
            ("name", Some(serde_json::json!(self.name).to_string())),
            ("input_schema", schema(&self.input_schema)),
            ("output_schema", schema(&self.output_schema)),
            ("side_effects", self.side_effects.as_ref().map(|all| set(all.iter().map(ToString::to_string).collect()))),
            ("idempotent", Some(self.is_idempotent().to_string())),
            ("permissions", Some(set(self.permissions.iter().cloned().collect()))),
            (
                "state_machine",
                self.state_machine.as_ref().map(|machine| {
                    let (finals, transitions) =
                        (BTreeSet::from_iter(&machine.finals), BTreeSet::from_iter(&machine.transitions));
                    serde_json::json!({"final": finals, "initial": machine.initial, "transitions": transitions})
                        .to_string()
                }),
            ),
        ];
        parts.into_iter().filter_map(|(name, text)| Some((name, text?))).collect()
    }

    /// A digest of the name, schemas, side effects, idempotence, permissions and state machine.
    pub fn fingerprint(&self) -> String {
        self.interface().iter().fold(Digest::default(), |digest, (name, text)| digest.field(name).field(text)).hex()
    }

    /// A digest of the whole contract.
    pub fn form_id(&self) -> String {
        Digest::default().field(self.to_json()).short_hex()
    }

    /// How the interface of `self` differs from that of `registered`: the first difference in each part.
    pub fn differences(&self, registered: &Self) -> Vec<String> {
        let (new, old) = (self.interface(), registered.interface());
        let names: BTreeSet<&str> = new.iter().chain(&old).map(|(name, _)| *name).collect();
        names
            .into_iter()
            .filter_map(|name| difference(name, part(&old, name).as_ref(), part(&new, name).as_ref()))
            .collect()
    }
}

fn part<'a>(parts: &'a [(&str, String)], name: &str) -> Option<Json<'a>> {
    Json::parse(&parts.iter().find(|(known, _)| *known == name)?.1).ok()
}

fn difference(path: &str, old: Option<&Json<'_>>, new: Option<&Json<'_>>) -> Option<String> {
    if let (Some(old @ Json::Object(old_members)), Some(new @ Json::Object(new_members))) = (old, new) {
        let mut keys = old_members.iter().chain(new_members).map(|(key, _)| key);
        return keys.find_map(|key| difference(&format!("{path}/{key}"), old.get(key), new.get(key)));
    }
    let show =
        |value: Option<&Json<'_>>| value.map_or("absent".to_owned(), |value| format!("{:.120}", value.to_string()));
    (old != new).then(|| format!("{path} was {} and is now {}", show(old), show(new)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contract(text: &str) -> Contract {
        Contract::from_json(text).unwrap()
    }

    #[test]
    fn wording_limits_and_order_leave_the_fingerprint_alone() {
        let first = contract(
            r#"{"name":"a","side_effects":["read:x","READ_ONLY"],"input_schema":{"type":"object","required":["x"]}}"#,
        );
        let second = contract(
            r#"{"name":"a","description":"d","timeout":"1s","idempotent":true,
                "side_effects":["read:database","read:x"],"input_schema":{"required":["x"], "type":"object"}}"#,
        );
        assert_eq!(first.fingerprint(), second.fingerprint());
        assert_ne!(first.form_id(), second.form_id());
    }

    #[test]
    fn a_changed_interface_is_named() {
        let old = contract(r#"{"name":"a","side_effects":[],"input_schema":{"properties":{"id":{"type":"string"}}}}"#);
        let new = contract(r#"{"name":"a","input_schema":{"properties":{"id":{"type":"integer"}}}}"#);
        assert_ne!(old.fingerprint(), new.fingerprint());
        assert_eq!(
            new.differences(&old),
            [
                "idempotent was true and is now false",
                r#"input_schema/properties/id/type was "string" and is now "integer""#,
                "side_effects was [] and is now absent"
            ]
        );
    }
}
