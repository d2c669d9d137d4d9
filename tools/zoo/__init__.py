"""The models of the benchmark and the full test suite, each exported to ONNX once and cached."""
