//! Replaces embedded images and other encoded data with a short mark. A model cannot read them, and they can be
//! a hundred times the size of the code around them.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// The shortest run that is replaced. Hashes, keys and signatures are shorter.
const MIN_RUN_BYTES: usize = 1000;

/// The shortest line of data that is wrapped, as it is in mails and YAML.
const MIN_WRAPPED_BYTES: usize = 60;

/// How some formats start in base64.
const FORMATS: [(&str, &str); 6] = [
    ("iVBORw0KGgo", "a PNG image"),
    ("/9j/", "a JPEG image"),
    ("R0lGOD", "a GIF image"),
    ("JVBERi0", "a PDF"),
    ("d09G", "a font"),
    ("f0VMRg", "an executable"),
];

/// `line` with a mark in place of each long run of base64 or hex.
pub(crate) fn elide(line: &str) -> Cow<'_, str> {
    // JSON writes a wrapped run with `\n` in it, and may escape its slashes.
    static RUN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[A-Za-z0-9+/=_-]{40}(?:[A-Za-z0-9+/=_-]|\\[n/])*")
            .expect("the pattern is tested")
    });
    if line.len() < MIN_RUN_BYTES {
        return line.into();
    }
    RUN.replace_all(line, |found: &regex::Captures| match &found[0] {
        run if run.len() >= MIN_RUN_BYTES && looks_encoded(run) => mark(run),
        run => run.to_owned(),
    })
}

/// Whether `line` holds nothing but one line of wrapped data, quoted or not.
pub(crate) fn is_wrapped(line: &str) -> bool {
    let data = line
        .trim()
        .trim_matches(['"', '\'', ',', '+', ' '])
        .trim_end_matches("\\n");
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
    // A list of hashes or paths is wrapped too, and is there to be read.
    let is_mixed = data.bytes().filter(u8::is_ascii_uppercase).count() * 5 > data.len();
    data.len() >= MIN_WRAPPED_BYTES && data.bytes().all(is_base64) && is_mixed
}

/// What stands for `data`. The digest shows whether two runs are the same.
pub(crate) fn mark(data: &str) -> String {
    let format = FORMATS.iter().find(|(start, _)| data.starts_with(start));
    let what = format.map_or("data", |(_, name)| name);
    format!(
        "[encoded:{what}, {} characters, {}]",
        data.len(),
        aq_core::short_digest([data])
    )
}

/// A very long name or sum is made of the same characters, and has few digits.
fn looks_encoded(run: &str) -> bool {
    let digits = run.bytes().filter(u8::is_ascii_digit).count();
    let capitals = run.bytes().filter(u8::is_ascii_uppercase).count();
    let separators = run.bytes().filter(|byte| b"+=_-".contains(byte)).count();
    digits > 0 && (digits + capitals) * 4 > run.len() && separators * 10 < run.len()
}
