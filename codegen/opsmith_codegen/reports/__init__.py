"""Self-contained HTML pages of what `codegen verify` and `codegen bench` found."""
