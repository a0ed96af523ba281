//! Review a git change with a model in isolation, and compute a verdict that can be trusted.
