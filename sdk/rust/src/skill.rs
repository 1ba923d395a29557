use std::{io, sync::Arc};

use futures_util::future::BoxFuture;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use skillway_contract::{Contract, Problem, Schema};
use skillway_proto::v1::FileContent;

use crate::{Context, SkillError};

type Handler = dyn Fn(String, Context) -> BoxFuture<'static, Result<String, SkillError>> + Send + Sync;

/// Serves a skill's instructions and bundled files.
pub trait FileReader: Send + Sync + 'static {
    /// Reads up to 1 MiB from `offset` of the file at `path`, or of the instructions if `path` is empty. It may block.
    /// The caller of `ReadSkill` sees the error's text.
    fn read(&self, path: &str, offset: u64) -> io::Result<FileContent>;
}

/// A contract and the function that fulfils it. Clones share the function.
#[derive(Clone)]
pub struct Skill {
    pub(crate) contract: Arc<Contract>,
    /// The first mistake made while building, which starting the worker reports.
    pub(crate) mistake: Option<Problem>,
    pub(crate) build_id: Option<String>,
    pub(crate) files: Option<Arc<dyn FileReader>>,
    pub(crate) handler: Arc<Handler>,
}

impl Skill {
    /// A skill whose schemas come from the handler's types, and whose description from the doc comment of its input.
    pub fn new<I, O, F>(name: impl Into<String>, handler: impl Fn(I, Context) -> F + Send + Sync + 'static) -> Self
    where
        I: DeserializeOwned + JsonSchema,
        O: Serialize + JsonSchema,
        F: Future<Output = Result<O, SkillError>> + Send + 'static,
    {
        let mut input = SchemaSettings::default().for_deserialize().into_generator().into_root_schema_for::<I>();
        let output = SchemaSettings::default().for_serialize().into_generator().into_root_schema_for::<O>();
        // Out of the schema, the wording can change without changing the fingerprint.
        let description = input.remove("description").and_then(|text| text.as_str().map(str::to_owned));
        let schemas =
            Schema::try_from(input.to_value()).and_then(|input| Ok((input, Schema::try_from(output.to_value())?)));
        let (input_schema, output_schema) = schemas.clone().ok().unzip();
        let contract = Contract {
            description: description.unwrap_or_default(),
            input_schema,
            output_schema,
            ..Contract::named(name)
        };
        let skill = Self::raw(contract, move |arguments, context| {
            let running = serde_json::from_str(&arguments).map(|input| handler(input, context));
            async move {
                // A schema admits a little more than a Rust type does, such as 1.0 for an integer.
                let running =
                    running.map_err(|error| SkillError::new(format!("cannot read the arguments: {error}")))?;
                Ok(serde_json::to_string(&running.await?)?)
            }
        });
        Self { mistake: schemas.err(), ..skill }
    }

    /// A skill that takes and returns JSON text, in which numbers of any length keep their digits.
    pub fn raw<F>(
        contract: impl Into<Arc<Contract>>,
        handler: impl Fn(String, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<String, SkillError>> + Send + 'static,
    {
        let handler: Arc<Handler> = Arc::new(move |arguments, context| Box::pin(handler(arguments, context)));
        Self { contract: contract.into(), mistake: None, build_id: None, files: None, handler }
    }

    /// Sets what the skill does, in words that selection matches requests against.
    pub fn description(self, description: impl Into<String>) -> Self {
        self.with_contract(|contract| contract.description = description.into())
    }

    /// Declares what the skill touches, such as `read:orders`. An empty list means nothing at all. A skill that
    /// declares nothing needs an approval for every call.
    pub fn side_effects<'a>(mut self, effects: impl IntoIterator<Item = &'a str>) -> Self {
        match effects.into_iter().map(str::parse).collect() {
            Ok(effects) => self.with_contract(|contract| contract.side_effects = Some(effects)),
            Err(message) => {
                self.mistake.get_or_insert(Problem::new("/side_effects", message));
                self
            }
        }
    }

    /// Sets any other part of the contract.
    pub fn with_contract(mut self, change: impl FnOnce(&mut Contract)) -> Self {
        change(Arc::make_mut(&mut self.contract));
        self
    }

    /// Names this skill's code, in place of the worker's build id. It must change when the code does.
    pub fn with_build_id(self, build_id: impl Into<String>) -> Self {
        Self { build_id: Some(build_id.into()), ..self }
    }

    /// Lets callers read instructions and files through `ReadSkill`.
    pub fn with_files(self, files: impl FileReader) -> Self {
        Self { files: Some(Arc::new(files)), ..self }
    }

    /// The contract.
    pub fn contract(&self) -> &Contract {
        &self.contract
    }

    /// Calls the handler with no mesh and none of its checks, as a unit test does.
    pub async fn run(&self, arguments_json: impl Into<String>, context: Context) -> Result<String, SkillError> {
        (self.handler)(arguments_json.into(), context).await
    }
}
