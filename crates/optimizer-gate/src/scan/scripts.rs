//! Finds the scripts that a config's commands start. It reads shell only as far as to tell words and commands.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::{Scanner, is_opaque, start_of};
use crate::audit::{Setting, Subject, is_interpreter};
use crate::files::read_text;
use crate::redact::Redactor;

const EXTENSIONS: [&str; 14] = [
    "sh", "bash", "zsh", "fish", "py", "js", "mjs", "cjs", "ts", "mts", "rb", "pl", "php", "ps1",
];

/// The words besides an interpreter's name that are followed by something to run.
const RUNNERS: [&str; 5] = [".", "source", "exec", "run", "tsx"];

/// The words after which a command starts.
const BREAKS: [&str; 11] = [
    ";", "&", "|", "(", "`", "\n", "{", "if", "then", "else", "do",
];

/// How many scripts are followed from one entry.
const MAX_FOLLOWED: usize = 200;
/// How deep `sh -c` is followed.
const MAX_DEPTH: usize = 4;

/// The parts of a line (a redirection, a word, the end of a command); the project's folder; the home folder.
static SYNTAX: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        r#"[0-9]*[<>]+&? *[^ \t\n;&|()]+|(?:"[^"]*"|'[^']*'|[^ \t\r\n"';&|()<>`])+|[;&|(`\n]"#,
        r"\$(?:CLAUDE_PROJECT_DIR|PWD)(?-u:\b)|\$\{(?:CLAUDE_PROJECT_DIR|PWD)(?::-[^}]*)?\}|\$\(git rev-parse --show-toplevel\)",
        r"\$HOME(?-u:\b)|\$\{HOME\}",
    ]
    .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
});

impl Scanner {
    /// Adds the scripts that the entry `setting` starts to what is read, and lists those that cannot be found.
    pub(super) fn follow_scripts(
        &mut self,
        subject: &Subject<'_>,
        setting: &Setting<'_>,
        projects: &BTreeSet<PathBuf>,
        redactor: &Redactor,
    ) {
        let expand = |path: &str| subject.target.host.expand(Path::new(path), subject.env);
        // A server may have a folder of its own, and `~/.claude.json` has those of other projects.
        let own = setting.key("cwd").str().or(match setting.path.keys() {
            [projects, folder, ..] if projects == "projects" => Some(folder),
            _ => None,
        });
        let is_in_project = |file: &Path| {
            projects.iter().any(|project| {
                file.starts_with(project) && Some(&**project) != subject.env.path("HOME")
            })
        };
        for (word, is_sure) in scripts(&command_line(setting), 0) {
            let path = expand(&word);
            let places = projects
                .iter()
                .map(|project| project.join(expand(own.unwrap_or("."))).join(&path));
            let files: Vec<PathBuf> = places
                .filter_map(|file| file.canonicalize().ok())
                .filter(|file| file.is_file())
                .collect();
            // Where a full path leads to no file, nothing runs.
            let is_gone =
                path.is_absolute() && !word.contains('$') && matches!(path.try_exists(), Ok(false));
            if files.is_empty() && is_sure && !is_gone {
                let reason = format!(
                    "`{}` starts {word}, which aq cannot find; name it to scan it",
                    setting.path
                );
                self.skip(subject.config.path(), &redactor.line(&reason, 300));
            }
            // A program that is installed on the machine, such as `node` or aq, is no part of the entry.
            let is_part = |file: &PathBuf| is_in_project(file) || !is_program(file);
            self.add_scripts(files.into_iter().filter(is_part).collect(), projects);
        }
    }

    /// Adds `scripts` to what is read, and with them the scripts that they name, beside them or in the project.
    fn add_scripts(&mut self, mut scripts: Vec<PathBuf>, projects: &BTreeSet<PathBuf>) {
        let mut left = MAX_FOLLOWED;
        while let Some(script) = scripts.pop() {
            if !self.roots.insert(script.clone()) || is_program(&script) {
                continue;
            }
            if left == 0 {
                return self.skip(
                    &script,
                    &format!("one entry leads to more than {MAX_FOLLOWED} scripts"),
                );
            }
            left -= 1;
            let text = read_text(&script);
            let words = text.split(|c: char| !c.is_alphanumeric() && !"./_-$".contains(c));
            let names: BTreeSet<&str> = words.filter(|word| has_script_extension(word)).collect();
            for name in names {
                // What comes before the first slash is often a variable for the script's own folder.
                let relative = name
                    .split_once('/')
                    .filter(|(start, _)| !start.starts_with('.'))
                    .map(|(_, rest)| rest);
                let folders = script
                    .parent()
                    .into_iter()
                    .chain(projects.iter().map(PathBuf::as_path));
                let places = folders.flat_map(|folder| {
                    [name]
                        .into_iter()
                        .chain(relative)
                        .map(|name| folder.join(name))
                });
                scripts.extend(
                    places
                        .filter_map(|file| file.canonicalize().ok())
                        .filter(|file| file.is_file()),
                );
            }
        }
    }
}

fn is_program(file: &Path) -> bool {
    start_of(file).is_ok_and(|start| is_opaque(&start) && start.contains(&0))
}

fn has_script_extension(word: &str) -> bool {
    word.rsplit_once('.')
        .is_some_and(|(_, end)| EXTENSIONS.contains(&end))
}

/// The words of the command that `setting` is, if it is one.
fn command_line(setting: &Setting<'_>) -> Vec<String> {
    let line = setting
        .key("command")
        .str()
        .or(setting.str().filter(|_| setting.name() == "apiKeyHelper"));
    let program = match line {
        Some(path) if Path::new(path).is_file() => vec![path.to_owned()],
        line => split(line.unwrap_or_default()),
    };
    let args = if setting.name() == "notify" {
        setting.strings()
    } else {
        setting.key("args").strings()
    };
    program
        .into_iter()
        .chain(args.into_iter().map(locate))
        .collect()
}

fn split(line: &str) -> Vec<String> {
    let line = locate(line);
    let words = SYNTAX[0].find_iter(&line).map(|word| word.as_str());
    let is_redirection = |word: &str| {
        word.trim_start_matches(|c: char| c.is_ascii_digit())
            .starts_with(['<', '>'])
    };
    words
        .filter(|word| !is_redirection(word))
        .map(|word| word.replace(['"', '\''], ""))
        .collect()
}

/// `text` with `.` for the project's folder and `~` for the home folder.
fn locate(text: &str) -> String {
    SYNTAX[2]
        .replace_all(&SYNTAX[1].replace_all(text, "."), "~")
        .into_owned()
}

/// The words that may name a script, each with whether it surely does.
fn scripts(words: &[String], depth: usize) -> Vec<(String, bool)> {
    let mut found = Vec::new();
    for command in words.split(|word| BREAKS.contains(&word.as_str())) {
        let mut is_first = true;
        let mut has_runner = false;
        let mut follows_runner = false;
        let mut flag = "";
        for word in command {
            if has_runner && matches!(flag, "-c" | "-lc") && depth < MAX_DEPTH {
                found.extend(scripts(&split(word), depth + 1));
            }
            flag = word;
            if word.starts_with('-') || word.contains(['=', '*']) || word.contains("://") {
                continue;
            }
            let has_extension = has_script_extension(word);
            let is_run = has_runner && has_extension && !word.contains([' ', '@'])
                || (is_first || follows_runner && word.starts_with(['$', '.']))
                    && word.contains('/');
            if is_run || follows_runner || has_extension {
                found.push((word.clone(), is_run));
            }
            follows_runner = is_interpreter(word) || RUNNERS.contains(&word.as_str());
            (is_first, has_runner) = (false, has_runner || follows_runner);
        }
    }
    found
}
