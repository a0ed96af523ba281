use globset::{GlobBuilder, GlobSet};
use serde::{Deserialize, Serialize};

/// The pattern compiler recurses into braces, and this many bytes of them cannot exhaust its stack.
const MAX_PATTERN_BYTES: usize = 1024;

/// Path patterns, read as `.gitignore` reads them: a name without a slash matches at any depth, and a
/// pattern that matches a folder matches all that is in it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Globs {
    patterns: Vec<String>,
    set: GlobSet,
}

impl Globs {
    /// Whether `path`, relative to the rules file, matches any pattern.
    pub fn matches(&self, path: &str) -> bool {
        self.set.is_match(path)
    }

    /// As [`matches`](Self::matches), where no pattern at all means every path.
    pub fn selects(&self, path: &str) -> bool {
        self.patterns.is_empty() || self.matches(path)
    }
}

impl TryFrom<Vec<String>> for Globs {
    type Error = String;

    fn try_from(patterns: Vec<String>) -> Result<Self, String> {
        let mut set = GlobSet::builder();
        for pattern in &patterns {
            if pattern.len() > MAX_PATTERN_BYTES {
                return Err(format!(
                    "a pattern is longer than {MAX_PATTERN_BYTES} bytes; split it"
                ));
            } else if pattern.starts_with('!') {
                return Err(format!(
                    "`{pattern}`: negated patterns are not supported; list the paths that you mean"
                ));
            }
            let name = pattern.trim_end_matches('/');
            let anywhere = if name.contains('/') { "" } else { "**/" };
            let name = name.trim_start_matches("./").trim_start_matches('/');
            for glob in [format!("{anywhere}{name}"), format!("{anywhere}{name}/**")] {
                let glob = GlobBuilder::new(&glob).literal_separator(true).build();
                set.add(glob.map_err(|error| format!("`{pattern}`: {}", error.kind()))?);
            }
        }
        Ok(Self {
            set: set.build().map_err(|error| error.to_string())?,
            patterns,
        })
    }
}

impl From<Globs> for Vec<String> {
    fn from(globs: Globs) -> Self {
        globs.patterns
    }
}

impl PartialEq for Globs {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}
