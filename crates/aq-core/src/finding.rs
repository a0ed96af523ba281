//! What a review says is wrong, and where.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One defect, at a place that is known to exist. Its text is masked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Derived from the path and the code in question, so it survives line shifts and ends when that code changes.
    pub id: String,
    /// The defect in a line.
    pub title: String,
    /// When it happens and what follows.
    pub body: String,
    /// How much it matters.
    pub priority: Priority,
    /// From 0 to 1.
    pub confidence: f64,
    /// What kind of defect it is.
    pub category: Category,
    /// Where the excerpt starts.
    pub code_location: CodeLocation,
    /// The lines in question, as the file has them.
    pub excerpt: String,
    /// Who found it.
    pub source: Source,
    /// The built-in check that found it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<Builtin>,
    /// Which version of the file the location refers to.
    #[serde(default, skip_serializing_if = "Side::is_current")]
    pub side: Side,
}

/// A line of a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct CodeLocation {
    /// The path from the repository's root.
    pub file_path: String,
    /// The line, counted from 1.
    pub line: u32,
}

impl fmt::Display for CodeLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}:{}",
            crate::text::one_line(&self.file_path),
            self.line
        )
    }
}

/// How much a finding matters. The most urgent sorts first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub enum Priority {
    /// Breaks the build or the main path, loses data or opens a hole.
    P0,
    /// Wrong in a situation that will occur.
    P1,
    /// Wrong in a rare situation, or a real risk.
    P2,
    /// Minor.
    P3,
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl FromStr for Priority {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        [Self::P0, Self::P1, Self::P2, Self::P3]
            .into_iter()
            .find(|priority| priority.to_string().eq_ignore_ascii_case(text.trim()))
            .ok_or("expected P0, P1, P2 or P3")
    }
}

/// What kind of defect a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    /// The code does the wrong thing.
    Bug,
    /// The code can be abused, or exposes something.
    Security,
    /// Something that worked no longer does.
    Regression,
    /// Behaviour is no longer, or not yet, tested.
    TestGap,
    /// The code works and will be costly to keep working.
    Maintainability,
}

impl Category {
    /// The name in reports.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Bug => "bug",
            Self::Security => "security",
            Self::Regression => "regression",
            Self::TestGap => "test_gap",
            Self::Maintainability => "maintainability",
        }
    }
}

/// Who found a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// The reviewing model.
    Model,
    /// A [`Builtin`] check.
    Builtin,
    /// A `forbid` rule.
    Rule,
    /// A command from the rules' `checks`.
    Check,
}

/// The checks that need no model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Builtin {
    /// A credential was added.
    Credential,
    /// A merge conflict was left in.
    ConflictMarker,
    /// A comment stands where code was left out.
    Placeholder,
    /// A test was removed.
    TestDeleted,
    /// A test was switched off.
    TestSkipped,
    /// A test lost assertions.
    AssertionRemoved,
    /// A body only says that it is not written.
    Stub,
    /// A linter or type checker was silenced.
    Suppression,
    /// The review rules were edited.
    RulesEdited,
    /// The CI configuration was edited.
    CiEdited,
}

impl Builtin {
    /// The name in reports.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Credential => "credential",
            Self::ConflictMarker => "conflict-marker",
            Self::Placeholder => "placeholder",
            Self::TestDeleted => "test-deleted",
            Self::TestSkipped => "test-skipped",
            Self::AssertionRemoved => "assertion-removed",
            Self::Stub => "stub",
            Self::Suppression => "suppression",
            Self::RulesEdited => "rules-edited",
            Self::CiEdited => "ci-edited",
        }
    }

    /// Whether this is a way to pass a review by weakening what judges the code.
    pub fn lowers_the_bar(self) -> bool {
        !matches!(
            self,
            Self::Credential | Self::ConflictMarker | Self::Placeholder | Self::Stub
        )
    }
}

/// The version of a file that a location refers to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    /// The file after the change.
    #[default]
    Current,
    /// The staged version, where that differs from the work tree.
    Staged,
    /// The file before the change: the finding is about removed lines.
    Removed,
}

impl Side {
    /// Whether this is [`Side::Current`].
    pub fn is_current(&self) -> bool {
        *self == Self::Current
    }
}
