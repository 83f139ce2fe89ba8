"""The local router's speed beside all-MiniLM-L6-v2 in int8, on the same texts and one thread."""

import time
from collections.abc import Callable, Sequence

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from beliefgate.routing import load_router
from scripts.router.distil import ENGLISH


def compare(texts: Sequence[str]) -> dict[str, float]:
    local, encoder = (
        _microseconds(load_router("local").classify, texts),
        _microseconds(_minilm(), texts),
    )
    return {"local_us": local, "minilm_int8_us": encoder, "ratio": encoder / local}


def _minilm() -> Callable[[Sequence[str]], None]:
    """At its best: in batches of texts of about one length, and with no classifier on top."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    onnxruntime.disable_telemetry_events()
    model = hf_hub_download(ENGLISH, "onnx/model_quantized.onnx")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    definition = Tokenizer.from_file(hf_hub_download(ENGLISH, "tokenizer.json"))
    definition.padding = None
    tokenizer = definition.compile()

    def encode(texts: Sequence[str]) -> None:
        encoded = sorted((tokenizer.encode(text).ids for text in texts), key=len)
        for start in range(0, len(encoded), 32):
            batch = encoded[start : start + 32]
            ids = np.array([each + [0] * (len(batch[-1]) - len(each)) for each in batch])
            inputs = {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": 0 * ids}
            session.run(None, inputs)

    return encode


def _microseconds(run: Callable[[Sequence[str]], object], texts: Sequence[str]) -> float:
    times = []
    for _ in range(5):
        began = time.process_time()
        run(texts)
        times.append(time.process_time() - began)
    return float(np.median(times)) / len(texts) * 1e6
