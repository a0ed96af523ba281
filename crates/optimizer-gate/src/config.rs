//! A config as its host sees it: one file, and for OpenClaw all that `$include` brings in.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use aq_core::os::{Env, Host};
use aq_core::path::normalize;

use crate::document::{
    Document, DocumentError, Edit, Entries, Format, KeyPath, Kind, MAX_DEPTH, Node,
};
use crate::error::Error;
use crate::files::{self, Content, Files};

const INCLUDE: &str = "$include";

// The first two limits are the host's. The others stop files that include each other many times over.
const MAX_INCLUDE_DEPTH: usize = 10;
const MAX_INCLUDE_BYTES: usize = 2 << 20;
const MAX_INCLUDES: usize = 1000;
const MAX_TOTAL_BYTES: usize = 32 << 20;

pub(crate) struct Config {
    /// The file itself, and then one entry for each time that another is included.
    pub sources: Vec<Source>,
    /// The values, with the includes merged in.
    pub root: Arc<Node>,
    pub broken_includes: Vec<BrokenInclude>,
    included_keys: Vec<IncludedKey>,
}

pub(crate) struct Source {
    pub path: PathBuf,
    pub document: Document,
    pub mode: u32,
    real: PathBuf,
    is_utf8: bool,
}

pub(crate) struct BrokenInclude {
    pub path: KeyPath,
    pub source: usize,
    pub offset: usize,
    pub reason: String,
}

/// A key whose value comes from other files.
struct IncludedKey {
    path: KeyPath,
    /// The one file that holds it, or why no single file does.
    owner: Result<usize, &'static str>,
}

struct Loader<'a> {
    files: &'a mut Files,
    /// The folders that includes must stay in, the config's own first.
    roots: Vec<PathBuf>,
    /// The sources that are being read, outermost first.
    chain: Vec<usize>,
    bytes: usize,
    config: Config,
}

impl Config {
    /// Reads the config at `path`, whose own content is `content`.
    pub(crate) fn load(
        host: Host,
        (path, format): (&Path, Format),
        content: &Content,
        files: &mut Files,
        env: &Env,
    ) -> Result<Self, DocumentError> {
        let source = Source::parse(path, content, format)?;
        let mut root = source.document.root.clone();
        if !root.is_table() {
            return Err(DocumentError {
                line: 1,
                reason: "the file must hold an object".to_owned(),
            });
        }

        let mut config = Self {
            sources: vec![source],
            root: Arc::clone(&root),
            broken_includes: Vec::new(),
            included_keys: Vec::new(),
        };
        if host == Host::OpenClaw && format == Format::Json5 {
            let mut loader = Loader {
                files,
                roots: include_roots(path, env),
                chain: vec![0],
                bytes: 0,
                config,
            };
            loader.expand(Arc::make_mut(&mut root), &mut Vec::new(), false);
            config = loader.config;
        }
        Ok(Self { root, ..config })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.sources[0].path
    }

    /// What keeps every key from being edited, if anything does.
    pub(crate) fn why_not_editable(&self) -> Option<String> {
        if let Some(broken) = self.broken_includes.first() {
            return Some(broken.reason.clone());
        }
        for Source { path, document, .. } in &self.sources {
            if let Some((key, at)) = document.duplicates.first() {
                let place = format!("{}:{}", path.display(), document.line(*at));
                return Some(format!(
                    "the key `{key}` occurs twice ({place}); delete one of them first"
                ));
            }
        }
        let undecodable = self.sources.iter().find(|source| !source.is_utf8)?;
        let path = undecodable.path.display();
        Some(format!("{path} is not valid UTF-8; save it as UTF-8 first"))
    }

    /// The file in which `edit` is to be made, and the edit as that file needs it.
    pub(crate) fn owner(&self, edit: &Edit) -> Result<(&Source, Edit), Error> {
        let refuse = |reason: &str| Error::KeyNotEditable {
            path: self.path().to_owned(),
            key: edit.path().clone(),
            reason: reason.to_owned(),
        };
        if let Some(reason) = self.why_not_editable() {
            return Err(refuse(&reason));
        }
        let owners: Vec<_> = edit
            .paths()
            .map(|path| self.source_of(path, edit))
            .collect();
        let (index, depth) = owners[0].map_err(refuse)?;
        let source = &self.sources[index];
        if owners.iter().any(|owner| *owner != owners[0]) {
            return Err(refuse("the value would move to another file"));
        }
        let uses = self.sources.iter().filter(|it| it.real == source.real);
        if uses.count() > 1 {
            return Err(refuse("its file is included in several places"));
        }
        Ok((source, edit.below(depth)))
    }

    /// The source that holds `path`, and how many keys down it is included.
    fn source_of(&self, path: &KeyPath, edit: &Edit) -> Result<(usize, usize), &'static str> {
        let takes_away = matches!(edit, Edit::Remove(_) | Edit::CommentOut(_) | Edit::Move(..));
        let mut found = (0, 0);
        for included in self
            .included_keys
            .iter()
            .filter(|included| included.path.overlaps(path))
        {
            let depth = included.path.keys().len();
            if depth > path.keys().len() || (depth == path.keys().len() && takes_away) {
                return Err("it holds an `$include`");
            }
            found = found.max((included.owner?, depth));
        }
        Ok(found)
    }
}

impl Source {
    fn parse(path: &Path, content: &Content, format: Format) -> Result<Self, DocumentError> {
        if matches!(*content.bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            return Err(DocumentError {
                line: 1,
                reason: "the file is UTF-16; save it as UTF-8".to_owned(),
            });
        }
        let text = String::from_utf8_lossy(&content.bytes);
        Ok(Self {
            path: path.to_owned(),
            real: files::real_path(path).unwrap_or_else(|_| path.to_owned()),
            mode: content.mode,
            is_utf8: text.as_bytes() == &*content.bytes,
            document: Document::parse(text, format)?,
        })
    }
}

impl Loader<'_> {
    /// Replaces every `$include` under `node`, which lies at `keys`, with what it names.
    fn expand(&mut self, node: &mut Node, keys: &mut Vec<String>, in_list: bool) {
        node.source = self.current();
        let in_list = in_list || node.is_list();
        let directive = match &mut node.kind {
            Kind::Table(entries) => entries.remove(INCLUDE),
            _ => None,
        };
        let children = children_mut(node);
        let has_siblings = !children.is_empty();
        for (key, child) in children {
            keys.push(key);
            self.expand(child, keys, in_list);
            keys.pop();
        }
        let Some(directive) = directive else { return };

        let first_source = self.config.sources.len();
        let mut parts = self.include_all(&directive, keys, in_list, has_siblings);
        let owner = if keys.is_empty() {
            Err("the top level has an `$include`")
        } else if directive.is_list() || has_siblings {
            Err("it is merged from several files")
        } else if in_list {
            Err("it is included into a list")
        } else if !self.is_in_own_folder(first_source) {
            Err("it is included from another folder")
        } else {
            Ok(first_source)
        };
        let path = keys.iter().collect();
        self.config.included_keys.push(IncludedKey { path, owner });

        // The keys beside the `$include` are merged last, so they win.
        if has_siblings {
            parts.push(node.clone());
        }
        if let Some(merged) = parts.into_iter().reduce(merge) {
            *node = merged;
        }
    }

    /// The values of the files that `directive` names. Those that cannot be included are recorded as broken.
    fn include_all(
        &mut self,
        directive: &Node,
        keys: &mut Vec<String>,
        in_list: bool,
        has_siblings: bool,
    ) -> Vec<Node> {
        let names = match &directive.kind {
            Kind::List(names) => &names[..],
            _ => std::slice::from_ref(directive),
        };
        let mut parts = Vec::new();
        for name in names {
            match self.include(name, keys, in_list) {
                Ok(part) if has_siblings && !part.is_table() => {
                    let reason = "a file that is included beside other keys must hold an object";
                    self.note_broken(name, keys, reason.to_owned());
                }
                Ok(part) => parts.push(part),
                Err(reason) => self.note_broken(name, keys, reason),
            }
        }
        parts
    }

    fn note_broken(&mut self, name: &Node, keys: &[String], reason: String) {
        let broken = BrokenInclude {
            path: keys.iter().map(String::as_str).chain([INCLUDE]).collect(),
            source: self.current(),
            offset: name.start,
            reason,
        };
        self.config.broken_includes.push(broken);
    }

    /// Whether the source at `index` lies in the config's own folder.
    fn is_in_own_folder(&self, index: usize) -> bool {
        match (self.roots.first(), self.config.sources.get(index)) {
            (Some(folder), Some(source)) => contains(folder, &source.real),
            _ => false,
        }
    }

    /// Why the file at `path`, whose links lead to `real`, may not be included `depth` keys down.
    fn why_not_includable(&self, path: &Path, real: &Path, depth: usize) -> Option<&'static str> {
        let sources = &self.config.sources;
        let is_inside = self.roots.iter().any(|root| path.starts_with(root))
            && self.roots.iter().any(|root| contains(root, real));
        if !is_inside {
            Some("lies outside the config's folder and OPENCLAW_INCLUDE_ROOTS")
        } else if self.chain.iter().any(|&open| sources[open].real == real) {
            Some("includes itself")
        } else if self.chain.len() > MAX_INCLUDE_DEPTH || depth > MAX_DEPTH {
            Some("is nested too deep")
        } else if sources.len() > MAX_INCLUDES || self.bytes > MAX_TOTAL_BYTES {
            Some("is past aq's limit of 1,000 includes or 32 MiB in all")
        } else {
            None
        }
    }

    /// The value of the one file that `name` names, with its own includes expanded.
    fn include(
        &mut self,
        name: &Node,
        keys: &mut Vec<String>,
        in_list: bool,
    ) -> Result<Node, String> {
        let name = name
            .scalar()
            .and_then(|name| name.as_str())
            .ok_or("`$include` takes a path or a list of paths")?;
        let folder = self.config.sources[self.current()].path.with_file_name("");
        let path = normalize(&folder.join(name));
        let problem = |what: &str| format!("the included file {} {what}", path.display());
        let real = files::real_path(&path)
            .map_err(|cause| problem(&format!("cannot be found: {cause}")))?;
        if let Some(why) = self.why_not_includable(&path, &real, keys.len()) {
            return Err(problem(why));
        }
        let file = self.files.open(&path).map_err(|error| error.message())?;
        let content = file
            .after
            .as_ref()
            .ok_or_else(|| problem("does not exist"))?;
        if content.bytes.len() > MAX_INCLUDE_BYTES {
            return Err(problem("is larger than 2 MB"));
        }
        self.bytes += content.bytes.len();
        let source = Source::parse(&path, content, Format::Json5)
            .map_err(|error| problem(&format!("does not parse: {error}")))?;
        let mut root = Node::clone(&source.document.root);
        self.chain.push(self.config.sources.len());
        self.config.sources.push(source);
        self.expand(&mut root, keys, in_list);
        self.chain.pop();
        Ok(root)
    }

    fn current(&self) -> usize {
        self.chain.last().copied().unwrap_or(0)
    }
}

/// The folders that the includes of the config at `path` must stay in, its own first.
fn include_roots(path: &Path, env: &Env) -> Vec<PathBuf> {
    let mut roots = Vec::from_iter(path.parent().map(normalize));
    if let Some(extra) = env.path("OPENCLAW_INCLUDE_ROOTS") {
        roots.extend(std::env::split_paths(extra).filter(|root| root.is_absolute()));
    }
    roots
}

/// The values directly below `node`, each with its key or its index.
fn children_mut(node: &mut Node) -> Vec<(String, &mut Node)> {
    match &mut node.kind {
        Kind::Scalar(_) => Vec::new(),
        Kind::List(items) => {
            let items = items.iter_mut().enumerate();
            items.map(|(at, item)| (at.to_string(), item)).collect()
        }
        Kind::Table(entries) => {
            let entries = entries.iter_mut();
            entries.map(|(key, child)| (key.clone(), child)).collect()
        }
    }
}

/// The path of an OpenClaw config, and of each file that it includes, whether that exists or not.
pub(crate) fn with_includes(path: &Path, env: &Env) -> Vec<PathBuf> {
    let mut files = Files::default();
    if let Some(content) = files.open(path).ok().and_then(|file| file.after.clone()) {
        // Loading opens the includes. A file that does not parse includes nothing.
        let _ = Config::load(
            Host::OpenClaw,
            (path, Format::Json5),
            &content,
            &mut files,
            env,
        );
    }
    files
        .iter()
        .map(|file| file.path.clone())
        .chain([path.to_owned()])
        .collect()
}

/// The host's deep merge: objects by key, lists end to end, and otherwise the later value.
fn merge(earlier: Node, mut later: Node) -> Node {
    match (earlier.kind, &mut later.kind) {
        (Kind::List(first), Kind::List(items)) => {
            items.splice(..0, first);
        }
        (Kind::Table(first), Kind::Table(entries)) => {
            let mut only_earlier = Vec::new();
            for (key, old) in first.into_vec() {
                match entries.get_mut(&key) {
                    Some(new) => *new = merge(old, new.clone()),
                    None => only_earlier.push((key, old)),
                }
            }
            only_earlier.extend(std::mem::take(entries).into_vec());
            *entries = Entries::new(only_earlier, |_, _| {});
        }
        _ => {}
    }
    later
}

fn contains(folder: &Path, real: &Path) -> bool {
    files::real_path(folder).is_ok_and(|folder| real.starts_with(folder))
}
