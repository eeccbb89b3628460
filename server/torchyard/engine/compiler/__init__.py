"""Compiles a prepared step with Inductor, in a confined process. docs/contribute/compiler.md says how."""
