"""Recurrence, attention, signals and text."""

import numpy as np

from .registry import add, identity, of_type

for name, n_gates, activations in (
    ("RNN", 1, ["Tanh"]),
    ("GRU", 3, ["HardSigmoid", "Tanh"]),
    ("LSTM", 4, ["HardSigmoid", "Tanh", "Tanh"]),
):
    weights = (np.arange(4 * n_gates).reshape(1, -1, 2) - 2 * n_gates) / 32
    cell = {"initial_c": (1, 1, 2), "P": [[0.25] * 6]} if name == "LSTM" else {}
    add(
        name,
        X=(3, 1, 2),
        W=weights,
        R=-weights,
        B=weights.reshape(1, -1),
        sequence_lens=[2],
        initial_h=(1, 1, 2),
        hidden_size=2,
        clip=3,
        activations=activations,
        direction="forward",  # The default is misspelt in GRU's first version.
        activation_alpha=[0.25],
        activation_beta=[0.5],
        output_sequence=1,
        **cell,
    )
HEADS = (1, 2, 3, 2)
add(
    "Attention",
    Q=(1, 3, 4),
    K=(1, 3, 4),
    V=(1, 3, 4),
    q_num_heads=2,
    kv_num_heads=2,
    scale=0.25,
    attn_mask=lambda case: np.full((3, 6), 1),
    past_key=HEADS,
    past_value=HEADS,
    softmax_precision=1,
)
add("Attention", opsets=(24, 99), X=HEADS, nonpad_kv_seqlen=[2], scale=0.25, n_outputs=1)
add(
    "FlexAttention",
    X=HEADS,
    scale=0.25,
    softmax_precision=1,
    score_mod=identity("tensor(float)"),
    prob_mod=identity("tensor(float)"),
)
add(
    "LinearAttention",
    X=(1, 2, 4),
    past_state=(1, 2, 2, 2),
    decay=-np.ones((1, 2, 4)),
    beta=np.full((1, 2, 2), 0.25),
    q_num_heads=2,
    kv_num_heads=2,
)
add("CausalConvWithState", input=(1, 2, 3), weight=(2, 1, 3), bias=(2,), past_state=(1, 2, 2))
add(
    "RotaryEmbedding",
    X=(1, 2, 4),
    cos_cache=(3, 1),
    sin_cache=(3, 1),
    position_ids=[[2, 0]],
    num_heads=2,
)

# Signals and text.

add("BlackmanWindow HammingWindow HannWindow", size=5)
add("DFT", input=(1, 4, 1), dft_length=4, axis=1)
add("STFT", signal=(1, 8, 1), frame_step=2, window=(4,), frame_length=4)
add(
    "MelWeightMatrix",
    num_mel_bins=2,
    dft_length=16,
    sample_rate=64,
    lower_edge_hertz=0,
    upper_edge_hertz=32,
)
WORDS = ["a b", "c"]
add("RegexFullMatch", X=WORDS, pattern="a.*")
add("StringConcat", X=WORDS)
add("StringNormalizer", X=WORDS, stopwords=["c"], locale="C")
add("StringSplit", X=WORDS, delimiter=" ", maxsplit=1)
GRAMS = {
    "mode": "TFIDF",
    "min_gram_length": 1,
    "max_gram_length": 1,
    "max_skip_count": 0,
    "ngram_counts": [0],
    "ngram_indexes": [0, 1],
    "weights": [2, 3],
}
add("TfIdfVectorizer", X=[1, 2, 1], pool_int64s=[1, 2], where=of_type(T="int32 int64"), **GRAMS)
add("TfIdfVectorizer", X=[1, 2, 1], pool_strings=["1", "2"], where=of_type(T="string"), **GRAMS)
