//! Puts aq into a host's settings, and takes it out.

mod openclaw;
