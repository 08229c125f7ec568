"""Runs a share of a long list of cases, and leaves the others to `--exhaustive`."""

import pytest

# These suites are long, and others have their patterns, so they run with --exhaustive. CI holds these
# operators' kernels to PyTorch on one call instead.
EXHAUSTIVE_SUITES = {
    "alibi_attention",
    "alibi_attention_grad",
    "conv_batch_norm_relu_grad",
    "conv_transpose_grad",
    "ctc_loss_grad",
    "document_attention",
    "document_attention_grad",
    "gated_feed_forward_grad",
    "grid_sample_grad",
    "gru",
    "gru_grad",
    "linear_float8",
    "linear_int4_grad",
    "lstm_grad",
    "packed_attention_grad",
    "rnn_grad",
    "selective_scan_grad",
    "sliding_window_attention_grad",
    "softcap_attention",
    "softcap_attention_grad",
}


def one_in(every, values, start=0):
    return [
        pytest.param(value, marks=[] if number % every == start else [pytest.mark.exhaustive])
        for number, value in enumerate(values)
    ]
