//! Goes through a script's syntax tree in the order in which a shell would run it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use aq_core::os::Env;
use tree_sitter::{Node, Parser};

use super::Effect;
use super::words::UNKNOWN;

/// A longer script is not read.
const MAX_SCRIPT_BYTES: usize = 1 << 20;
/// How deep scripts and their parts are followed. A chain of `&&` nests one level for each command.
const MAX_DEPTH: usize = 200;
/// The most steps for one command, since loops inside loops multiply.
const MAX_STEPS: usize = 200_000;

/// What a subshell inherits, and cannot change for its parent.
#[derive(Clone)]
pub(super) struct Scope {
    /// `None` after a `cd` to a folder that cannot be known.
    pub cwd: Option<PathBuf>,
    pub variables: HashMap<String, String>,
    pub earlier_folders: Vec<Option<PathBuf>>,
}

pub(super) struct Shell<'a> {
    pub env: &'a Env,
    /// The folder in which the command starts.
    pub start: &'a Path,
    pub scope: Scope,
    pub effects: Vec<Effect>,
    depth: usize,
    steps: usize,
}

impl<'a> Shell<'a> {
    pub(super) fn new(cwd: &'a Path, env: &'a Env) -> Self {
        let scope = Scope {
            cwd: Some(cwd.to_owned()),
            variables: HashMap::new(),
            earlier_folders: Vec::new(),
        };
        Self {
            env,
            start: cwd,
            scope,
            effects: Vec::new(),
            depth: 0,
            steps: 0,
        }
    }

    pub(super) fn run_script(&mut self, script: &str) {
        let mut parser = Parser::new();
        if script.len() > MAX_SCRIPT_BYTES
            || parser
                .set_language(&tree_sitter_bash::LANGUAGE.into())
                .is_err()
        {
            return;
        }
        if let Some(tree) = parser.parse(script, None) {
            self.run_node(tree.root_node(), script);
        }
    }

    pub(super) fn in_subshell(&mut self, work: impl FnOnce(&mut Self)) {
        let outer = self.scope.clone();
        work(self);
        self.scope = outer;
    }

    /// Does `work` one level deeper, unless a limit is reached.
    pub(super) fn nested(&mut self, work: impl FnOnce(&mut Self)) {
        self.steps += 1;
        if self.depth < MAX_DEPTH && self.steps < MAX_STEPS {
            self.depth += 1;
            work(self);
            self.depth -= 1;
        }
    }

    /// Where a word leads, if that can be known.
    pub(super) fn path(&self, word: &str) -> Option<PathBuf> {
        if word.is_empty() || word.contains(UNKNOWN) {
            return None;
        }
        if word.starts_with('/') {
            Some(word.into())
        } else {
            Some(self.scope.cwd.as_ref()?.join(word))
        }
    }

    pub(super) fn writes(&mut self, word: &str) {
        let path = self.path(word).filter(|path| !path.starts_with("/dev"));
        self.effects.extend(path.map(Effect::Writes));
    }

    pub(super) fn removes(&mut self, word: &str) {
        self.effects.extend(self.path(word).map(Effect::Removes));
    }

    fn run_node(&mut self, node: Node<'_>, script: &str) {
        self.nested(|shell| match node.kind() {
            "command" => shell.run_command(node, script),
            "file_redirect" => shell.redirect(node, script),
            "variable_assignment" => shell.assign(node, script),
            "for_statement" => shell.run_loop(node, script),
            "redirected_statement" => shell.run_redirected(node, script),
            "subshell"
            | "command_substitution"
            | "process_substitution"
            | "function_definition" => {
                shell.in_subshell(|shell| shell.run_children(node, script));
            }
            _ => shell.run_children(node, script),
        });
    }

    fn run_children(&mut self, node: Node<'_>, script: &str) {
        for child in node.named_children(&mut node.walk()) {
            self.run_node(child, script);
        }
    }

    /// The grammar hangs a redirection on all of `cd x && echo > file`, though it is the last command's.
    /// A group's own is opened before the group runs.
    fn run_redirected(&mut self, node: Node<'_>, script: &str) {
        let body = node.child_by_field_name("body");
        let is_group = body.is_some_and(|body| body.kind() == "compound_statement");
        let mut parts: Vec<Node<'_>> = node.named_children(&mut node.walk()).collect();
        if is_group {
            parts.rotate_left(1);
        }
        for part in parts {
            self.run_node(part, script);
        }
    }

    fn run_command(&mut self, node: Node<'_>, script: &str) {
        let mut words = Vec::new();
        for part in node.named_children(&mut node.walk()) {
            match part.kind() {
                // It holds for this command only, and not yet for its arguments.
                "variable_assignment" => self.run_children(part, script),
                kind if kind.ends_with("_redirect") => self.run_node(part, script),
                _ => {
                    self.run_children(part, script);
                    words.extend(self.expand(part, script));
                }
            }
        }
        words.extend(self.words_after_redirection(node, script));
        let input = match words.iter().any(|word| word == "xargs") {
            true => self.piped_into(node, script),
            false => self.input_of(node, script),
        };
        self.run_program(&words, &input);
    }

    /// In `rm 2>/dev/null file`, the grammar takes `file` for a second destination.
    fn words_after_redirection(&self, command: Node<'_>, script: &str) -> Vec<String> {
        let mut words = Vec::new();
        let siblings =
            std::iter::successors(command.next_named_sibling(), Node::next_named_sibling);
        for redirection in siblings.take_while(|sibling| sibling.kind() == "file_redirect") {
            for word in redirection
                .children_by_field_name("destination", &mut redirection.walk())
                .skip(1)
            {
                words.extend(self.expand(word, script));
            }
        }
        words
    }

    /// What the command before this one in a pipeline prints, if that can be known.
    fn piped_into(&self, command: Node<'_>, script: &str) -> String {
        let is_piped = command
            .prev_sibling()
            .is_some_and(|sign| sign.kind() == "|");
        let Some(source) = command
            .prev_named_sibling()
            .filter(|source| is_piped && source.kind() == "command")
        else {
            return String::new();
        };
        let mut cursor = source.walk();
        let words: Vec<String> = source
            .named_children(&mut cursor)
            .flat_map(|word| self.expand(word, script))
            .collect();
        self.output_of(&words)
    }

    fn redirect(&mut self, node: Node<'_>, script: &str) {
        self.run_children(node, script);
        let is_output =
            |part: Node<'_>| [">", ">>", ">|", "&>", "&>>", ">&"].contains(&part.kind());
        let destination = node
            .child_by_field_name("destination")
            .filter(|destination| destination.kind() != "number");
        if let Some(destination) =
            destination.filter(|_| node.children(&mut node.walk()).any(is_output))
        {
            for word in self.expand(destination, script) {
                self.writes(&word);
            }
        }
    }

    fn assign(&mut self, node: Node<'_>, script: &str) {
        self.run_children(node, script);
        if let Some(name) = node.child_by_field_name("name") {
            let value = node
                .child_by_field_name("value")
                .map(|value| self.text(value, script));
            self.scope.variables.insert(
                script[name.byte_range()].to_owned(),
                value.unwrap_or_default(),
            );
        }
    }

    fn run_loop(&mut self, node: Node<'_>, script: &str) {
        let (Some(variable), Some(body)) = (
            node.child_by_field_name("variable"),
            node.child_by_field_name("body"),
        ) else {
            return;
        };
        let mut values = Vec::new();
        for value in node.children_by_field_name("value", &mut node.walk()) {
            values.extend(self.expand(value, script));
        }
        if values.is_empty() {
            values.push(UNKNOWN.into());
        }
        for value in values {
            self.scope
                .variables
                .insert(script[variable.byte_range()].to_owned(), value);
            self.run_node(body, script);
        }
    }

    /// The here-document or here-string that a command reads, as it is written.
    fn input_of(&self, command: Node<'_>, script: &str) -> String {
        let mut statement = command;
        // As with any redirection, it may hang on the list that the command ends.
        for _ in 0..3 {
            for part in statement.named_children(&mut statement.walk()) {
                let text = match part.kind() {
                    "herestring_redirect" => {
                        part.named_child(0).map(|word| self.text(word, script))
                    }
                    "heredoc_redirect" => {
                        let body = part
                            .named_children(&mut part.walk())
                            .find(|part| part.kind() == "heredoc_body");
                        body.map(|body| script[body.byte_range()].to_owned())
                    }
                    _ => None,
                };
                if let Some(text) = text {
                    return text;
                }
            }
            let ends_with_it = |parent: &Node<'_>| match parent.kind() {
                "list" | "pipeline" => parent.end_byte() == command.end_byte(),
                kind => kind == "redirected_statement",
            };
            match statement.parent().filter(ends_with_it) {
                Some(parent) => statement = parent,
                None => break,
            }
        }
        String::new()
    }
}
