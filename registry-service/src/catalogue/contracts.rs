//! Judging and storing the contracts that workers offer.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use futures_util::{StreamExt, TryStreamExt, stream};
use skillway_contract::{Contract, compile};
use skillway_proto::{MeshError, Reason, v1::skill_offer};
use skillway_transport::auth::Principal;

use super::{
    Catalogue, cycles,
    mirror::{Contents, Form},
    records::{FORMS, StoredForm, version_key},
    rollouts,
};
use crate::{
    record,
    store::{MAX_TRANSACTION_BYTES, MAX_TRANSACTION_WRITES, Transaction},
};

/// Keeps the contracts far from filling etcd's default 2 GiB.
const MAX_STORED_BYTES: usize = 512 << 20;

/// How many forms of one version are kept besides those in use, so that going back to one does not make it new.
const SUPERSEDED_FORMS_KEPT: usize = 8;

/// An offer's form, or why it is refused.
pub(super) type Verdict = Result<Arc<Form>, MeshError>;

impl Catalogue {
    /// Judges each offer and stores the contracts that are new. Unless `skip_refused`, one refusal stores nothing.
    pub(super) async fn admit(
        &self,
        principal: &Arc<Principal>,
        offers: Vec<Option<skill_offer::Contract>>,
        skip_refused: bool,
    ) -> Result<Vec<Verdict>, MeshError> {
        self.await_forms(&offers).await?;
        let mut verdicts = {
            let _compiler = self.compilers.acquire().await;
            let (mirror, principal) = (self.mirror.clone(), principal.clone());
            let known = move |id: &str| mirror.contents.read().forms.get(id).cloned();
            let judge =
                move || offers.into_iter().map(|offer| read_offer(offer, &principal, &known)).collect::<Vec<_>>();
            tokio::task::spawn_blocking(judge)
                .await
                .map_err(|error| MeshError::new(Reason::Internal, error.to_string()))?
        };
        refuse_repeats(&mut verdicts);
        if verdicts.iter().flatten().any(|form| !form.stored.dependencies.is_empty()) {
            cycles::refuse_cycles(&mut verdicts, &self.contents(), |name| principal.covers(name));
        }
        for _ in 0..20 {
            let next_change = self.follower.next_change();
            let transactions = self.plan(&mut verdicts);
            if let Some(refusal) = verdicts.iter().find_map(|verdict| verdict.as_ref().err()).filter(|_| !skip_refused)
            {
                return Err(refusal.clone());
            }
            let commits =
                stream::iter(transactions).map(|transaction| self.store.commit(transaction)).buffer_unordered(4);
            let revisions: Vec<_> = commits.try_collect().await?;
            self.follower.reach(revisions.iter().flatten().copied().max().unwrap_or(0)).await;
            if revisions.iter().all(Option::is_some) {
                return Ok(verdicts);
            }
            // Another registry stored one of these versions first; judge again once we see what it stored.
            let _ = tokio::time::timeout(Duration::from_millis(100), next_change).await;
        }
        Err(MeshError::new(Reason::Unavailable, "the contracts keep changing; try again"))
    }

    /// Waits for forms that the worker has just stored through another registry.
    async fn await_forms(&self, offers: &[Option<skill_offer::Contract>]) -> Result<(), MeshError> {
        for offer in offers {
            let Some(skill_offer::Contract::FormId(id)) = offer else { continue };
            if !self.contents().forms.contains_key(id) {
                let entry = self.store.get(&format!("{FORMS}{id:.64}")).await?;
                self.follower.reach(entry.ok_or_else(unknown_form)?.modified).await;
            }
        }
        Ok(())
    }

    /// The transactions that store the new forms. Those that clash with what is stored are refused instead.
    fn plan(&self, verdicts: &mut [Verdict]) -> Vec<Transaction> {
        let contents = self.contents();
        let (mut transactions, mut transaction, mut stored_bytes) =
            (Vec::new(), Transaction::default(), contents.form_bytes);
        let mut new_names = HashSet::new();
        for verdict in verdicts {
            let Some(form) = verdict.as_ref().ok().filter(|form| !contents.forms.contains_key(&form.id)).cloned()
            else {
                continue;
            };
            if let Some(refusal) = self.clash(&contents, &form.stored) {
                *verdict = Err(refusal);
                continue;
            }
            let value = record::encode(&form.stored);
            if stored_bytes + value.len() > MAX_STORED_BYTES {
                let message = format!(
                    "{}: the stored contracts take the limit of {} MiB",
                    form.stored.name,
                    MAX_STORED_BYTES >> 20
                );
                *verdict = Err(MeshError::new(Reason::StoreFull, message));
                continue;
            }
            stored_bytes += value.len();
            if transaction.writes() + 3 > MAX_TRANSACTION_WRITES
                || transaction.bytes() + value.len() > MAX_TRANSACTION_BYTES
            {
                transactions.push(std::mem::take(&mut transaction));
            }
            transaction = transaction.put(format!("{FORMS}{}", form.id), value);
            if !form.stored.version.is_empty()
                && contents.forms_of(&form.stored.name, &form.stored.version).next().is_none()
            {
                let key = version_key(&form.stored);
                transaction = transaction.guard(&key, None).put(key, record::encode(&()));
            }
            let name = &form.stored.name;
            let is_known = contents.by_name.contains_key(name) || contents.rollouts.contains_key(name);
            if self.new_skills_disabled && !is_known && new_names.insert(name.clone()) {
                transaction = rollouts::start_disabled(transaction, name, &form.stored.version);
            }
        }
        transactions.extend((transaction.writes() > 0).then_some(transaction));
        transactions
    }

    fn clash(&self, contents: &Contents, new: &StoredForm) -> Option<MeshError> {
        if self.allow_changes || new.version.is_empty() {
            return None;
        }
        let old =
            &contents.forms_of(&new.name, &new.version).find(|old| old.stored.fingerprint != new.fingerprint)?.stored;
        let parse = |form: &StoredForm| Contract::from_json(&form.contract_json).unwrap_or_default();
        let differences = parse(new).differences(&parse(old)).join("; ");
        let message = format!(
            "{} {} is registered with another interface: {differences}. Give it a new version",
            new.name, new.version
        );
        Some(MeshError::new(Reason::ContractConflict, message))
    }

    /// Deletes the oldest forms of each version that no worker offers.
    pub(crate) async fn forget_superseded_forms(&self) -> Result<(), MeshError> {
        let superseded: Vec<String> = {
            let contents = self.contents();
            let crowded: Vec<_> =
                contents.by_name.values().filter(|forms| forms.len() > SUPERSEDED_FORMS_KEPT).collect();
            let offers =
                contents.workers.values().filter(|_| !crowded.is_empty()).flat_map(|worker| &worker.record.offers);
            let in_use: HashSet<&String> = offers.map(|offer| &offer.form_id).collect();
            let mut by_version: HashMap<_, Vec<&Arc<Form>>> = HashMap::new();
            for form in crowded.into_iter().flatten().filter(|form| !in_use.contains(&form.id)) {
                by_version.entry((&form.stored.name, &form.stored.version)).or_default().push(form);
            }
            let oldest = by_version.into_values().flat_map(|mut forms| {
                forms.sort_by_key(|form| -form.first_seen);
                forms.into_iter().skip(SUPERSEDED_FORMS_KEPT)
            });
            oldest.map(|form| format!("{FORMS}{}", form.id)).collect()
        };
        for keys in superseded.chunks(MAX_TRANSACTION_WRITES) {
            self.store.commit(keys.iter().fold(Transaction::default(), Transaction::delete)).await?;
        }
        Ok(())
    }
}

fn unknown_form() -> MeshError {
    MeshError::new(Reason::UnknownForm, "a form id is not in the store; send the contracts as text")
}

fn read_offer(
    offer: Option<skill_offer::Contract>,
    principal: &Principal,
    known: &impl Fn(&str) -> Option<Arc<Form>>,
) -> Verdict {
    let form = match offer {
        None => return Err(MeshError::new(Reason::InvalidContract, "an offer needs `contract_json` or `form_id`")),
        Some(skill_offer::Contract::FormId(id)) => known(&id).ok_or_else(unknown_form)?,
        Some(skill_offer::Contract::ContractJson(text)) => {
            let invalid = |problem| MeshError::new(Reason::InvalidContract, format!("{}: {problem}", name_in(&text)));
            let contract = Contract::from_json(&text).map_err(invalid)?;
            let id = contract.form_id();
            match known(&id) {
                Some(form) => form,
                None => {
                    compile(&contract).map_err(invalid)?;
                    Arc::new(Form { id, stored: StoredForm::from(&contract), first_seen: 0 })
                }
            }
        }
    };
    // `prefer_over` would let one team's skill take the requests of another's.
    match std::iter::once(&form.stored.name).chain(&form.stored.prefer_over).find(|name| !principal.covers(name)) {
        Some(name) => Err(MeshError::new(
            Reason::PermissionDenied,
            format!("{}: the skill patterns of {:?} do not cover {name}", form.stored.name, principal.name),
        )),
        None => Ok(form),
    }
}

/// The name in a contract that may not be valid, to tell the worker which one is meant.
fn name_in(contract_json: &str) -> String {
    let parsed = skillway_contract::json::Json::parse(contract_json).unwrap_or_default();
    format!("{:.128}", parsed.get("name").and_then(|name| name.as_str()).unwrap_or("a contract"))
}

fn refuse_repeats(verdicts: &mut [Verdict]) {
    let mut seen = HashSet::new();
    for verdict in verdicts {
        if let Ok(form) = verdict
            && !seen.insert(version_key(&form.stored))
        {
            let message = format!("{}: the worker offers this name and version twice", form.stored.name);
            *verdict = Err(MeshError::new(Reason::InvalidContract, message));
        }
    }
}
