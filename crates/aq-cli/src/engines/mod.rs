//! Chooses the engine and its models.
