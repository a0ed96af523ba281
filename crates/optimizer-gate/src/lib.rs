//! Audit a coding agent's config, and change it only with a person's consent.
