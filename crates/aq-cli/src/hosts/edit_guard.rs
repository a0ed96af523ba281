//! Knows the files that an agent may not edit unasked.
