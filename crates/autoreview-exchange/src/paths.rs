//! What a path says about its file.

#[rustfmt::skip]
const SOURCE_EXTENSIONS: &[&str] = &[
    "bash", "bat", "c", "cc", "cjs", "clj", "cpp", "cs", "cxx", "dart", "erl", "ex", "exs", "go", "h", "hpp", "hs",
    "java", "js", "jsx", "kt", "lua", "m", "mjs", "ml", "php", "pl", "ps1", "py", "r", "rb", "rs", "scala", "sh",
    "sql", "svelte", "swift", "tf", "ts", "tsx", "vue", "zig", "zsh",
];

#[rustfmt::skip]
const LOCK_FILES: &[&str] = &[
    "bun.lock", "cargo.lock", "composer.lock", "flake.lock", "gemfile.lock", "go.sum", "mix.lock",
    "npm-shrinkwrap.json", "package-lock.json", "package.resolved", "packages.lock.json", "pipfile.lock",
    "pnpm-lock.yaml", "podfile.lock", "poetry.lock", "pubspec.lock", "uv.lock", "yarn.lock",
];

#[rustfmt::skip]
const SECRET_FILES: &[&str] = &[
    ".git-credentials", ".htpasswd", ".netrc", ".pgpass", ".pypirc", "_netrc", ".credentials.json", "credentials.json",
    "id_dsa", "id_ecdsa", "id_ed25519", "id_rsa", "secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml",
];
const SECRET_EXTENSIONS: &[&str] = &[
    "env", "jks", "key", "keystore", "p12", "pem", "pfx", "ppk", "tfstate",
];
const SECRET_FOLDERS: &[&str] = &[".aws", ".gnupg", ".ssh"];
const TEMPLATE_WORDS: &[&str] = &["dist", "example", "sample", "template"];

const TEST_FOLDERS: &[&str] = &[
    "__tests__",
    "e2e",
    "fixtures",
    "spec",
    "specs",
    "test",
    "testdata",
    "tests",
];

#[rustfmt::skip]
const CI_PREFIXES: &[&str] = &[
    ".buildkite/", ".ci/", ".circleci/", ".forgejo/workflows/", ".gitea/workflows/", ".github/actions/",
    ".github/workflows/", ".gitlab-ci.yml", ".pre-commit-config.yaml", ".travis.yml", ".woodpecker", "Jenkinsfile",
    "azure-pipelines.yml", "bitbucket-pipelines.yml",
];

/// A path's bytes as text. Bytes that are not UTF-8 become `\xNN`, so that two names never look the same.
pub(crate) fn display(path: &[u8]) -> String {
    path.utf8_chunks()
        .map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
        .collect()
}

pub(crate) fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The folders above `path`, each with its final slash, from the root's `""` down.
pub(crate) fn folders(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    let slashes = path.iter().enumerate().filter(|(_, byte)| **byte == b'/');
    std::iter::once(&path[..0]).chain(slashes.map(|(at, _)| &path[..=at]))
}

pub(crate) fn is_source(path: &str) -> bool {
    has_extension(path, SOURCE_EXTENSIONS)
}

/// Whether the file is written to be read, so that its code is an example. MDX is, though it can also run code.
pub(crate) fn is_document(path: &str) -> bool {
    aq_core::path::is_prose(path) || has_extension(path, &["mdx"])
}

pub(crate) fn is_lock_file(path: &str) -> bool {
    is_one_of(name(path), LOCK_FILES)
}

pub(crate) fn is_minified(path: &str) -> bool {
    [".min.js", ".min.css", ".js.map", ".css.map"]
        .iter()
        .any(|ending| path.ends_with(ending))
}

/// Whether the file exists to hold credentials. A name that merely says "token" or "secret" does not count.
pub fn is_secret_file(path: &str) -> bool {
    let name = name(path);
    let is_env = name.to_ascii_lowercase().starts_with(".env.") && !is_source(path);
    let is_template = name.split('.').any(|word| is_one_of(word, TEMPLATE_WORDS));
    (is_env || has_extension(path, SECRET_EXTENSIONS)) && !is_template
        || is_one_of(name, SECRET_FILES)
        || path
            .split('/')
            .any(|folder| is_one_of(folder, SECRET_FOLDERS))
}

pub(crate) fn is_test(path: &str) -> bool {
    let stem = name(path)
        .rsplit_once('.')
        .map_or(name(path), |(stem, _)| stem);
    path.split('/')
        .any(|folder| is_one_of(folder, TEST_FOLDERS))
        || subject(path) != stem
        || stem == "tests"
}

/// The file's name without its extension and the affix that marks a test: what a test and its code share.
pub(crate) fn subject(path: &str) -> &str {
    let stem = name(path)
        .rsplit_once('.')
        .map_or(name(path), |(stem, _)| stem);
    let suffixes = [
        "_test", "_tests", "_spec", ".test", ".spec", "Test", "Tests",
    ];
    stem.strip_prefix("test_")
        .or_else(|| suffixes.iter().find_map(|suffix| stem.strip_suffix(suffix)))
        .unwrap_or(stem)
}

pub(crate) fn is_ci(path: &str) -> bool {
    CI_PREFIXES.iter().any(|prefix| path.starts_with(prefix))
}

fn has_extension(path: &str, extensions: &[&str]) -> bool {
    name(path)
        .rsplit_once('.')
        .is_some_and(|(_, extension)| is_one_of(extension, extensions))
}

fn is_one_of(word: &str, words: &[&str]) -> bool {
    words.iter().any(|known| known.eq_ignore_ascii_case(word))
}
