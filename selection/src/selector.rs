use std::{sync::Arc, time::Duration};

use moka::sync::Cache;
use skillway_contract::{Contract, Digest};
use tokio::{runtime::Runtime, sync::Semaphore};

use crate::{
    Error, Evidence, Filled, Options, Planned, Rejection, Request, Selection, Tokens,
    catalogue::{Catalogue, ModelState},
    encoder::Encoder,
    llm::{Llm, asks_for_several, clauses},
    pool::Pool,
    rank::{Query, Ranking, Scope},
    vector::Vector,
};

const CACHED_REQUESTS: u64 = 4096;
/// Only an embeddings API can take this long.
const EMBED_TIMEOUT: Duration = Duration::from_secs(10);
/// How many of the user's earlier turns a follow-up is read with.
const CONTEXT_TURNS: usize = 2;
/// How many of each clause's shortlist a plan may use.
const SKILLS_A_CLAUSE: usize = 3;
const KEYWORDS: &str = "keywords";

type Key = [u8; 32];

/// Picks skills for requests. A clone is another handle on the same selector; its threads end with the last one.
#[derive(Clone)]
pub struct Selector(Arc<Inner>);

struct Inner {
    options: Options,
    catalogue: Arc<Catalogue>,
    pool: Pool,
    queue: Semaphore,
    llm: Option<Llm>,
    vectors: Cache<Key, Arc<Vector>>,
    decisions: Cache<Key, Selection>,
    runtime: Option<Runtime>,
}

/// A text to rank on, with its vector if it has a useful one.
struct Embedded {
    text: String,
    vector: Option<(Arc<Vector>, Arc<Encoder>)>,
}

impl Selector {
    /// Starts selection's threads, and the model's download or loading. It does not block, and needs no runtime.
    pub fn start(options: Options) -> Self {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).thread_name("selection").enable_all().build();
        let runtime = runtime.expect("the system can start a thread");
        Self(Arc::new(Inner {
            catalogue: Catalogue::start(&options, runtime.handle()),
            pool: Pool::new(runtime.handle(), options.threads),
            queue: Semaphore::new(options.queue.min(Semaphore::MAX_PERMITS)),
            llm: options.llm.clone().map(Llm::new),
            vectors: Cache::new(CACHED_REQUESTS),
            decisions: Cache::new(CACHED_REQUESTS),
            runtime: Some(runtime),
            options,
        }))
    }

    /// Removes skills, and adds or replaces others, by name. It returns at once; later selections see the change.
    pub fn update(&self, changed: Vec<Arc<Contract>>, removed: Vec<String>) {
        self.0.catalogue.submit(|changes| {
            for name in removed {
                changes.entry(name).or_default().contract = Some(None);
            }
            for contract in changed {
                changes.entry(contract.name.clone()).or_default().contract = Some(Some(contract.clone()));
            }
        });
    }

    /// Sets all the requests that feedback has confirmed for a skill; `None` stands for "no skill". It returns at once.
    pub fn learn(&self, skill: Option<&str>, requests: Vec<String>) {
        let name = skill.unwrap_or(crate::catalogue::Index::NO_SKILL).to_owned();
        self.0.catalogue.submit(|changes| changes.entry(name).or_default().learned = Some(requests));
    }

    /// Waits until every earlier [`Self::update`] and [`Self::learn`] is in full effect. The caller bounds the wait.
    pub async fn caught_up(&self) {
        self.0.catalogue.caught_up().await;
    }

    /// Picks a skill, or none.
    ///
    /// After a start it waits up to [`Options::warm_up`] for the model and the catalogue's vectors, and after a change
    /// up to a second. Past that it answers by keywords, and says so.
    pub async fn select(&self, request: &Request) -> Result<Selection, Error> {
        let (key, mut selection, notice) = self.select_locally(request).await?;
        let mut is_final = selection.notice.is_none();
        if !selection.cached {
            if let Some(llm) = &self.0.llm {
                is_final &= llm.settle(request, &mut selection).await;
            }
            if is_final {
                self.0
                    .decisions
                    .insert(key, Selection { cached: true, tokens: Tokens::default(), ..selection.clone() });
            }
        }
        selection.notice = [notice, selection.notice].into_iter().flatten().reduce(|a, b| format!("{a}; {b}"));
        Ok(selection)
    }

    /// The decision's key in the cache, the decision, and why the model had no part in it.
    async fn select_locally(&self, request: &Request) -> Result<(Key, Selection, Option<String>), Error> {
        request.check()?;
        let inner = &self.0;
        let _place = inner.queue.try_acquire().map_err(|_| Error::Overloaded(inner.options.queue))?;
        let model = inner.catalogue.ready(inner.options.warm_up).await;
        let (own, mut notice) = inner.embed(request.text.clone(), &model).await;
        let context = match conversation(request) {
            Some(text) if notice.is_none() => {
                let context;
                (context, notice) = inner.embed(text, &model).await;
                Some(context)
            }
            text => text.map(|text| Embedded { text, vector: None }),
        };
        let (shared, asked) = (inner.clone(), request.clone());
        let (key, selection) = inner.pool.run(move || shared.decide(&asked, &own, context.as_ref())).await;
        Ok((key, selection, notice))
    }

    /// If two clauses of a request each call for a skill, has the LLM write the steps, or mend those `rejected`.
    ///
    /// Values are held to the same rule as in [`Self::fill`]. Without an LLM there are never any steps.
    pub async fn plan(&self, request: &Request, rejected: Option<Rejection<'_>>) -> Result<Planned, Error> {
        request.check()?;
        // An answer to a question belongs to the request that raised it.
        let text = conversation(request).filter(|_| answers_question(request)).unwrap_or_else(|| request.text.clone());
        let clauses = clauses(&text);
        let Some(llm) = self.0.llm.as_ref().filter(|_| clauses.len() > 1) else { return Ok(Planned::default()) };
        let (mut skills, mut picks) = (Vec::new(), Vec::new());
        for clause in clauses {
            let alone = Request { text: clause.into(), turns: Vec::new(), ..request.clone() };
            let (_, selection, _) = self.select_locally(&alone).await?;
            picks.extend(selection.pick);
            for candidate in selection.candidates.into_iter().take(SKILLS_A_CLAUSE) {
                if !skills.contains(&candidate.contract) {
                    skills.push(candidate.contract);
                }
            }
        }
        Ok(if asks_for_several(&text, &picks) {
            llm.plan(&skills, request, rejected).await
        } else {
            Planned::default()
        })
    }

    /// Has the LLM read the arguments for `contract` out of a request, or mend the attempt that was `rejected`.
    ///
    /// Known fields are taken as they are. A value that the conversation does not give is left out, never guessed.
    /// Without an LLM, or when it fails, only the known fields are filled in.
    pub async fn fill(
        &self,
        contract: &Contract,
        request: &Request,
        rejected: Option<Rejection<'_>>,
    ) -> Result<Filled, Error> {
        request.check()?;
        crate::llm::fill(self.0.llm.as_ref(), contract, request, rejected).await
    }

    /// Whether an LLM is set.
    pub fn has_llm(&self) -> bool {
        self.0.llm.is_some()
    }

    /// What the local model measures for `text`, for fitting its weights.
    pub async fn evidence(&self, text: &str) -> Evidence {
        let model = self.0.catalogue.ready(self.0.options.warm_up).await;
        let query = self.0.embed(text.into(), &model).await.0.query();
        let index = self.0.catalogue.index.read();
        Ranking::evidence(&index, &Scope::new(&index, &Request::default(), text, &query.words, &[]), &query)
    }
}

impl Inner {
    /// The second value says why there is no vector, where there should be one.
    async fn embed(&self, text: String, model: &ModelState) -> (Embedded, Option<String>) {
        let vector = match model {
            ModelState::Ready(encoder) if encoder.reads(&text) => {
                self.vector(&text, encoder).await.map(|vector| Some((vector, encoder.clone())))
            }
            ModelState::Ready(_) => Ok(None),
            ModelState::Off => Err("is turned off".into()),
            ModelState::Loading => Err("is still loading".into()),
            ModelState::Missing(cause) => Err(format!("is missing and will be tried again ({cause})")),
        };
        let notice =
            vector.as_ref().err().map(|state| format!("selected by keywords only: the embedding model {state}"));
        (Embedded { text, vector: vector.unwrap_or_default() }, notice)
    }

    async fn vector(&self, text: &str, encoder: &Encoder) -> Result<Arc<Vector>, String> {
        let key = Digest::default().field(text).bytes();
        if let Some(vector) = self.vectors.get(&key) {
            return Ok(vector);
        }
        let vectors = tokio::time::timeout(EMBED_TIMEOUT, encoder.embed(vec![text.into()], &self.pool)).await;
        let vector = vectors.map_err(|_| "timed out")?.map_err(|cause| format!("failed ({cause})"))?.remove(0);
        Ok(self.vectors.get_with(key, || Arc::new(vector)))
    }

    /// The local decision, or the cached one, and its key in the cache.
    fn decide(&self, request: &Request, own: &Embedded, context: Option<&Embedded>) -> (Key, Selection) {
        let query = own.query();
        let context = context.filter(|_| query.is_follow_up(answers_question(request)));
        let context_query = context.map(Embedded::query);

        let index = self.catalogue.index.read();
        let (text, words) = (&context.unwrap_or(own).text, &context_query.as_ref().unwrap_or(&query).words);
        let scope = Scope::new(&index, request, text, words, &self.options.tag_rules);
        let has_vectors = [Some(own), context].map(|text| u8::from(text.is_some_and(|text| text.vector.is_some())));
        let key =
            digest(request).field(index.generation.to_le_bytes()).field(scope.identity()).field(has_vectors).bytes();
        if let Some(selection) = self.decisions.get(&key) {
            return (key, selection);
        }

        let known = request.known().unwrap_or_default();
        let known: Vec<&str> = known.members().iter().map(|(name, _)| &**name).collect();
        let mut ranking = Ranking::new(&index, &scope, &query, &known);
        if let Some(context) = context_query.filter(|_| !ranking.is_sure()) {
            ranking = ranking.in_context(Ranking::new(&index, &scope, &context, &known));
        }
        let encoder = [context, Some(own)].into_iter().flatten().find_map(|text| text.vector.as_ref());
        let model = encoder.filter(|_| ranking.by_meaning).map_or(KEYWORDS, |(_, encoder)| &encoder.name);
        let notice =
            ranking.incomplete.then(|| "some skills are still being embedded, and count by keywords only".into());
        (key, Selection { notice, ..ranking.into_selection(model) })
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl Embedded {
    fn query(&self) -> Query {
        Query::new(&self.text, self.vector.as_ref().map(|(vector, encoder)| (vector.clone(), &**encoder)))
    }
}

/// The user's last turns and the request as one text, if there are any turns.
fn conversation(request: &Request) -> Option<String> {
    let earlier = request.turns.iter().rev().filter(|turn| turn.from_user).take(CONTEXT_TURNS);
    earlier.fold(None, |later: Option<String>, turn| {
        Some(format!("{}\n{}", turn.text, later.as_ref().unwrap_or(&request.text)))
    })
}

fn answers_question(request: &Request) -> bool {
    request.turns.last().is_some_and(|turn| !turn.from_user && turn.text.contains(['?', '？']))
}

fn digest(request: &Request) -> Digest {
    let digest =
        Digest::default().field(&request.text).field(&request.known_json).field(request.tags.len().to_le_bytes());
    let digest = request.tags.iter().fold(digest, Digest::field);
    request.turns.iter().fold(digest, |digest, turn| digest.field([u8::from(turn.from_user)]).field(&turn.text))
}
