use std::process::ExitCode;

/// An exit code. Pass, fail and not checked are three results; `aq gate` has a longer table of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Exit(pub u8);

impl Exit {
    /// It was checked, and is fine.
    pub const PASS: Self = Self(0);
    /// It was checked, and is not fine.
    pub const FAIL: Self = Self(1);
    /// It was not checked, or not all of it.
    pub const NOT_CHECKED: Self = Self(2);
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        exit.0.into()
    }
}
