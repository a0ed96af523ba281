pub(crate) fn run(_scale: usize) {}
