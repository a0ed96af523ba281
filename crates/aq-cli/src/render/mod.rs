//! Turns results into text. Foreign text is made printable here, on its way out.

pub(crate) mod gate;
pub(crate) mod review;
