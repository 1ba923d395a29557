"""What most gateways do: BM25, or the cosine to the nearest description or example."""

import math
import re
from collections import Counter, defaultdict
from functools import cache

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from .data import Json
from .mesh import MODEL_DIR


class Encoder:
    """The router's own model files, on one thread of ONNX Runtime."""

    def __init__(self) -> None:
        folder = MODEL_DIR / "models/Xenova/all-MiniLM-L6-v2"
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(128)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(folder / "onnx/model_quantized.onnx", options)

    def embed(self, text: str) -> NDArray[np.float32]:
        ids = np.array([self.tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector = self.session.run(None, inputs)[0][0].mean(0)
        return vector / np.linalg.norm(vector)


@cache
def encoder() -> Encoder:
    return Encoder()


@cache
def vector(text: str) -> NDArray[np.float32]:
    return encoder().embed(text)


def texts(skill: Json) -> list[str]:
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[_.-]", " ", skill["name"])
    return [f"{name}: {skill.get('description', '')}", *skill.get("examples", [])]


def words(text: str) -> list[str]:
    pairs = re.findall(r"(?=([\u4e00-\u9fff]{2}))", text)
    return re.findall(r"[\u4e00-\u9fff]|[a-z0-9]+", text.lower()) + pairs


def by_cosine(skills: list[Json], queries: list[str]) -> list[str]:
    owners = [skill["name"] for skill in skills for _ in texts(skill)]
    vectors = np.array([vector(text) for skill in skills for text in texts(skill)])
    return [owners[(vectors @ vector(query)).argmax()] for query in queries]


def by_bm25(skills: list[Json], queries: list[str]) -> list[str]:
    documents = []
    for skill in skills:
        properties = skill.get("input_schema", {}).get("properties", {})
        parameters = [f"{name} {schema.get('description', '')}" for name, schema in properties.items()]
        documents.append(words(" ".join(texts(skill) + parameters)))
    mean_length = sum(map(len, documents)) / len(documents)
    postings: dict[str, dict[int, float]] = defaultdict(dict)
    for place, document in enumerate(documents):
        for word, count in Counter(document).items():
            postings[word][place] = count * 2.2 / (count + 1.2 * (0.25 + 0.75 * len(document) / mean_length))
    picks = []
    for query in queries:
        scores = np.zeros(len(skills))
        for holders in (postings[word] for word in set(words(query)) if word in postings):
            rarity = math.log((len(skills) + 1) / (len(holders) + 0.5))
            scores[list(holders)] += rarity * np.array(list(holders.values()))
        picks.append(skills[scores.argmax()]["name"])
    return picks
