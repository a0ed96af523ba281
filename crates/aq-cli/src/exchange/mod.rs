//! Review across a sandbox wall.
