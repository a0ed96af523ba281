//! Sets up the OpenClaw plugin.
