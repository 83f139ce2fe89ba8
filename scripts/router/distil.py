"""A small tokenizer and a static table of token vectors, from a multilingual encoder.

A token's vector is what the encoder makes of that token alone. The encoder was trained to put
translations together, so what is learnt in one language carries over to the others.
"""

import json
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
#: Its vocabulary serves as a list of English words, and its speed as a baseline.
ENGLISH = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS = 128
#: Beyond what English and the corpus need, this many of each script's commonest tokens are kept.
KEPT = {"LATIN": 30_000, "CYRILLIC": 9_000, "CJK": 12_000, "HANGUL": 3_000, "": 1_000}
_ALIASES = {"HIRAGANA": "CJK", "KATAKANA": "CJK", "KATAKANA-HIRAGANA": "CJK", "IDEOGRAPHIC": "CJK"}
_SPECIALS, _HEADS, _LAYERS = 4, 12, 12

Floats = NDArray[np.float32]


def distil(corpus: list[str]) -> tuple[dict[str, Any], NDArray[np.int8]]:
    """The pruned tokenizer's definition, and a row for each of its tokens."""
    definition = json.loads(Path(_file("tokenizer.json")).read_text())
    vocabulary = definition["model"]["vocab"]
    english = json.loads(Path(hf_hub_download(ENGLISH, "tokenizer.json")).read_text())
    whole = Tokenizer.from_file(_file("tokenizer.json")).compile()
    words = [word for word in english["model"]["vocab"] if word.isalpha() and word.isascii()]
    texts = [*corpus, *map(str.lower, corpus), *words, *map(str.title, words)]
    needed = {id_ for text in texts for id_ in whole.encode(text).ids}
    kept = _prune([piece for piece, _ in vocabulary], needed)
    definition["model"]["vocab"] = [[vocabulary[i][0], round(vocabulary[i][1], 3)] for i in kept]
    definition |= {"added_tokens": [], "padding": None, "truncation": None, "post_processor": None}

    weights = load_file(_file("model.safetensors"))
    chunks = np.array_split(np.array(kept), len(kept) // 500)
    vectors = np.concatenate([_encode(weights, ids) for ids in chunks])
    vectors -= vectors.mean(axis=0)
    variances, axes = np.linalg.eigh(vectors.T @ vectors)
    # Half-way to white, so that the minor axes count for something without drowning the major.
    reduced = vectors @ axes[:, -DIMENSIONS:] / variances[-DIMENSIONS:] ** 0.25
    reduced /= np.linalg.norm(reduced, axis=1, keepdims=True)
    return definition, np.clip(np.round(reduced / reduced.std() * 24), -127, 127).astype(np.int8)


def _file(name: str) -> str:
    return hf_hub_download(ENCODER, name, revision=REVISION)


def _prune(pieces: list[str], needed: set[int]) -> list[int]:
    """The pieces come commonest first. A kept script keeps all its single letters."""
    taken, kept = Counter[str](), list(range(_SPECIALS))
    for index, piece in enumerate(pieces[_SPECIALS:-1], start=_SPECIALS):
        letter = next((each for each in piece if each.isalpha()), None)
        script = unicodedata.name(letter, "?").split()[0] if letter else ""
        script = _ALIASES.get(script, script)
        if index in needed:
            kept.append(index)
        elif script in KEPT and (taken[script] < KEPT[script] or len(piece) == 1):
            taken[script] += 1
            kept.append(index)
    return kept


def _encode(weights: dict[str, Floats], ids: NDArray[np.int64]) -> Floats:
    """BERT's forward pass over `<s> token </s>`, mean-pooled."""

    def dense(x: Floats, name: str) -> Floats:
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def normalised(x: Floats, name: str) -> Floats:
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-12)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    count = len(ids)
    tokens = np.stack([np.zeros_like(ids), ids, np.full_like(ids, 2)], axis=1)
    x = weights["embeddings.word_embeddings.weight"][tokens]
    x += weights["embeddings.position_embeddings.weight"][:3]
    x += weights["embeddings.token_type_embeddings.weight"][0]
    x = normalised(x, "embeddings").reshape(count * 3, -1)
    for layer in (f"encoder.layer.{number}" for number in range(_LAYERS)):
        query, key, value = (
            dense(x, f"{layer}.attention.self.{name}").reshape(count, 3, _HEADS, -1).swapaxes(1, 2)
            for name in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(2, 3) / query.shape[-1] ** 0.5
        scores = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = (scores / scores.sum(-1, keepdims=True) @ value).swapaxes(1, 2).reshape(x.shape)
        x = normalised(
            x + dense(mixed, f"{layer}.attention.output.dense"), f"{layer}.attention.output"
        )
        inner = dense(x, f"{layer}.intermediate.dense")
        inner *= 0.5 + 0.5 * np.tanh(0.7978846 * inner * (1 + 0.044715 * inner * inner))  # GELU
        x = normalised(x + dense(inner, f"{layer}.output.dense"), f"{layer}.output")
    return x.reshape(count, 3, -1).mean(axis=1)
