//! Finds definitions with tree-sitter, by the tag queries that come with each grammar.

use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use tree_sitter::{Language, Node, ParseOptions, Parser, Query, QueryCursor, StreamingIterator};

use super::outline::{Definition, Kind};

/// A file that takes longer to parse is outlined by its indentation.
const PATIENCE: Duration = Duration::from_secs(2);

/// Only this many levels of a tree are searched for definitions, so that deep nesting costs nothing.
const MAX_DEPTH: u32 = 24;

struct Grammar {
    extensions: &'static [&'static str],
    language: fn() -> Language,
    tags: &'static [&'static str],
    /// Compiled on first use, which takes longer than parsing most files.
    query: OnceLock<Option<Query>>,
}

const fn grammar(
    extensions: &'static [&'static str],
    language: fn() -> Language,
    tags: &'static [&'static str],
) -> Grammar {
    Grammar {
        extensions,
        language,
        tags,
        query: OnceLock::new(),
    }
}

/// TypeScript's tags only add to JavaScript's.
const TYPESCRIPT_TAGS: &[&str] = &[
    tree_sitter_javascript::TAGS_QUERY,
    tree_sitter_typescript::TAGS_QUERY,
];

#[rustfmt::skip]
static GRAMMARS: [Grammar; 9] = [
    grammar(&["rs"], || tree_sitter_rust::LANGUAGE.into(), &[tree_sitter_rust::TAGS_QUERY]),
    grammar(&["py", "pyi"], || tree_sitter_python::LANGUAGE.into(), &[tree_sitter_python::TAGS_QUERY]),
    grammar(&["go"], || tree_sitter_go::LANGUAGE.into(), &[tree_sitter_go::TAGS_QUERY]),
    grammar(&["js", "jsx", "mjs", "cjs"], || tree_sitter_javascript::LANGUAGE.into(), &[tree_sitter_javascript::TAGS_QUERY]),
    grammar(&["ts", "mts", "cts"], || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(), TYPESCRIPT_TAGS),
    grammar(&["tsx"], || tree_sitter_typescript::LANGUAGE_TSX.into(), TYPESCRIPT_TAGS),
    grammar(&["c"], || tree_sitter_c::LANGUAGE.into(), &[tree_sitter_c::TAGS_QUERY]),
    grammar(&["h", "cc", "cpp", "cxx", "hh", "hpp", "hxx"], || tree_sitter_cpp::LANGUAGE.into(), &[tree_sitter_cpp::TAGS_QUERY]),
    grammar(&["java"], || tree_sitter_java::LANGUAGE.into(), &[tree_sitter_java::TAGS_QUERY]),
];

/// The definitions in `text`, or `None` if no grammar is for `path` or it gives up.
pub(super) fn definitions(path: &str, text: &str) -> Option<Vec<Definition>> {
    let extension = match crate::paths::name(path).rsplit_once('.')?.1 {
        "h" if !["class ", "namespace ", "template"]
            .iter()
            .any(|word| text.contains(word)) =>
        {
            "c"
        }
        extension => extension,
    };
    let grammar = GRAMMARS
        .iter()
        .find(|grammar| grammar.extensions.contains(&extension))?;
    let query = grammar.query.get_or_init(|| grammar.compile()).as_ref()?;
    let tree = parse(&(grammar.language)(), text)?;

    let mut cursor = QueryCursor::new();
    cursor.set_max_start_depth(Some(MAX_DEPTH));
    let mut matches = cursor.matches(query, tree.root_node(), text.as_bytes());
    let mut definitions = Vec::new();
    while let Some(found) = matches.next() {
        let captures = found
            .captures()
            .iter()
            .map(|capture| (query.capture_names()[capture.index as usize], capture.node));
        let name = captures.clone().find(|(label, _)| *label == "name");
        let whole = captures
            .clone()
            .find_map(|(label, node)| Some((kind_of(label, node)?, node)));
        if let (Some((_, name)), Some((kind, whole))) = (name, whole) {
            definitions.extend(definition(text, name, kind, whole));
        }
    }
    Some(definitions)
}

impl Grammar {
    /// Uses are found by word, in every language alike, so only the patterns for definitions are compiled.
    fn compile(&self) -> Option<Query> {
        let _span = tracing::debug_span!("tag_query", language = self.extensions[0]).entered();
        let patterns = self.tags.iter().flat_map(|tags| tags.split("\n\n"));
        let wanted = patterns.filter(|pattern| {
            pattern.contains("@definition") || pattern.contains("@reference.implementation")
        });
        Query::new(&(self.language)(), &wanted.collect::<Vec<_>>().join("\n")).ok()
    }
}

fn parse(language: &Language, text: &str) -> Option<tree_sitter::Tree> {
    let mut parser = Parser::new();
    parser.set_language(language).ok()?;
    let deadline = Instant::now() + PATIENCE;
    let mut check_time = |_: &_| {
        if Instant::now() < deadline {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    };
    let options = ParseOptions::new().progress_callback(&mut check_time);
    let mut read = |offset: usize, _| text.as_bytes().get(offset..).unwrap_or_default();
    parser.parse_with_options(&mut read, None, Some(options))
}

fn kind_of(label: &str, node: Node) -> Option<Kind> {
    match label {
        "definition.function" | "definition.method" | "definition.macro" => Some(Kind::Function),
        "definition.class" | "definition.interface" | "definition.type" => Some(Kind::Type),
        "definition.constant" => Some(Kind::Value),
        "reference.implementation" if node.kind() == "impl_item" => Some(Kind::Implementation),
        _ => None,
    }
}

fn definition(text: &str, name: Node, kind: Kind, mut whole: Node) -> Option<Definition> {
    // In C and C++ the tag is on the declarator, and the body is beside it. A prototype has none.
    if whole.kind() == "function_declarator" {
        while whole.kind().ends_with("declarator") {
            whole = whole.parent()?;
        }
        if whole.kind() != "function_definition" {
            return None;
        }
    }
    Some(Definition {
        name: text.get(name.byte_range())?.to_owned(),
        kind,
        name_line: name.start_position().row,
        lines: whole.start_position().row..whole.end_position().row + 1,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_grammar_finds_a_function_with_its_body() {
        let braces = |head: &str| format!("\n{head} {{\n  run();\n}}\n");
        for (path, text) in [
            ("a.rs", braces("fn total()")),
            ("a.py", "\ndef total():\n    run()\n    run()\n".into()),
            ("a.go", format!("package a{}", braces("func total()"))),
            ("a.js", braces("const total = () =>")),
            ("a.ts", braces("function total(): number")),
            ("a.tsx", braces("export function total()")),
            (
                "a.c",
                format!("int other(void);{}", braces("char *total(void)")),
            ),
            ("a.cpp", braces("int Cart::total()")),
            ("A.java", format!("class A {{{}}}", braces("int total()"))),
        ] {
            let found = definitions(path, &text).unwrap();
            let functions = found.iter().filter(|it| it.kind == Kind::Function);
            let functions: Vec<_> = functions.map(|it| (&*it.name, it.lines.clone())).collect();
            assert_eq!(functions, [("total", 1..4)], "{path}");
        }
    }
}
