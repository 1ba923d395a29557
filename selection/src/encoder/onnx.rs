use std::{path::Path, sync::Arc};

use rten::{Model, ModelOptions, NodeId, RunOptions, ThreadPool, Value};
use skillway_contract::Digest;
use tokenizers::{EncodeOptions, Override, Tokenizer};

pub const TOKENIZER_FILE: &str = "tokenizer.json";

/// Where repositories keep the model, the fastest form first.
pub const MODEL_FILES: [&str; 4] =
    ["onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx"];

const MAX_TOKENS: usize = 128;
/// Of a longer text the end is kept too, since a question often follows what was pasted.
const TAIL_TOKENS: usize = 32;

thread_local! {
    /// Short texts gain nothing from more threads, and the pool that calls us sets how many run at once.
    static ONE_THREAD: Arc<ThreadPool> = Arc::new(ThreadPool::with_num_threads(1));
}

/// A sentence encoder that runs in this process.
pub struct Onnx {
    model: Model,
    tokenizer: Tokenizer,
    ids: NodeId,
    output: NodeId,
}

impl Onnx {
    /// Loads the encoder in `folder`, and gives a digest of its files.
    pub fn load(folder: &Path) -> Result<(Self, String), String> {
        let read = |path: &Path| std::fs::read(path).map_err(|error| format!("{}: {error}", path.display()));
        let path = MODEL_FILES.iter().map(|file| folder.join(file)).find(|path| path.is_file());
        let path = path.ok_or_else(|| format!("{} has none of {}", folder.display(), MODEL_FILES.join(", ")))?;
        let vocabulary = read(&folder.join(TOKENIZER_FILE))?;
        let digest = Digest::default().field(read(&path)?).field(&vocabulary).hex();
        let tokenizer = tokenizers::from_bytes(vocabulary).map_err(|error| format!("{TOKENIZER_FILE}: {error}"))?;
        let model = ONE_THREAD
            .with(|thread| thread.run(|| ModelOptions::with_all_ops().prepack_weights(true).load_file(&path)))
            .map_err(|error| format!("{}: {error}", path.display()))?;
        let ids = model.find_node("input_ids").ok_or("the model has no input named input_ids")?;
        let output = model.find_node("sentence_embedding").or(model.output_ids().first().copied());
        Ok((Self { output: output.ok_or("the model has no output")?, model, tokenizer, ids }, digest))
    }

    /// The model's sentence vector, or else the sum of its token vectors.
    pub fn embed(&self, text: &str) -> Result<Vec<f32>, String> {
        self.run(text).map_err(|error| error.to_string())
    }

    fn run(&self, text: &str) -> Result<Vec<f32>, tokenizers::Error> {
        let mut options = EncodeOptions::default();
        (options.padding, options.truncation) = (Override::Off, Override::Off);
        let encodings = self.tokenizer.encode(text, &options).wait()?;
        let mut ids: Vec<i32> = encodings.iter().flat_map(|text| text.ids()).map(|id| id.cast_signed()).collect();
        if ids.len() > MAX_TOKENS {
            ids.drain(MAX_TOKENS - TAIL_TOKENS..ids.len() - TAIL_TOKENS);
        }
        let length = ids.len();
        let mut inputs = vec![(self.ids, Value::from_shape([1, length], ids)?.into())];
        for (name, value) in [("attention_mask", 1), ("token_type_ids", 0)] {
            if let Some(input) = self.model.find_node(name) {
                inputs.push((input, Value::from_shape([1, length], vec![value; length])?.into()));
            }
        }
        let options = RunOptions::default().with_thread_pool(Some(ONE_THREAD.with(Arc::clone)));
        let [output] = self.model.run_n(inputs, [self.output], Some(options))?;
        if self.model.node_info(self.output).is_some_and(|node| node.name() == Some("sentence_embedding")) {
            return Ok(output.into_shape_vec::<f32, 2>()?.1);
        }
        let ([_, _, dimensions], tokens) = output.into_shape_vec::<f32, 3>()?;
        let mut sum = vec![0.0; dimensions];
        for token in tokens.chunks_exact(dimensions.max(1)) {
            sum.iter_mut().zip(token).for_each(|(sum, value)| *sum += value);
        }
        Ok(sum)
    }
}
