//! The events of the OpenClaw plugin.
