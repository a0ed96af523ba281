//! What `tar`, `unzip` and `7z` do to files. An archive is never opened, so only its named members are known.

use super::Effect;
use super::arguments::Arguments;
use super::walk::Shell;

const TAR_WITH_VALUE: &str = "-f --file -C --directory -b -I -T -X --exclude --strip-components";

impl Shell<'_> {
    pub(super) fn tar(&mut self, args: &[String]) {
        let args = with_dashes(args);
        let arguments = Arguments::parse(&args, TAR_WITH_VALUE);
        if arguments.has("-c --create -r --append -u --update") {
            let archive = arguments.value("-f --file");
            self.writes(archive.filter(|name| *name != "-").unwrap_or_default());
        } else if arguments.has("-x --extract --get") && !arguments.has("-O --to-stdout") {
            let stripped = arguments.value("--strip-components");
            self.unpack(
                arguments.value("-C --directory"),
                &arguments.operands,
                Folders::WithoutFirst(stripped.and_then(|count| count.parse().ok()).unwrap_or(0)),
            );
        }
    }

    pub(super) fn unzip(&mut self, args: &[String]) {
        let arguments = Arguments::parse(args, "-d -P -x");
        let only_reads = arguments.has("-c -l -p -t -v -z -Z");
        if let ([_archive, members @ ..], false) = (&arguments.operands[..], only_reads) {
            let folders = match arguments.has("-j") {
                true => Folders::Dropped,
                false => Folders::WithoutFirst(0),
            };
            self.unpack(arguments.value("-d"), members, folders);
        }
    }

    pub(super) fn seven_zip(&mut self, args: &[String]) {
        let operands = Arguments::parse(args, "").operands;
        let (members, folders) = match &operands[..] {
            ["x", _archive, members @ ..] => (members, Folders::WithoutFirst(0)),
            ["e", _archive, members @ ..] => (members, Folders::Dropped),
            _ => return,
        };
        let into = args.iter().find_map(|arg| arg.strip_prefix("-o"));
        self.unpack(into, members, folders);
    }

    /// Unpacks `members`, or the whole archive if none is named.
    fn unpack(&mut self, into: Option<&str>, members: &[&str], folders: Folders) {
        let into = into.unwrap_or(".");
        if members.is_empty() {
            self.effects.extend(self.path(into).map(Effect::Unpacks));
        }
        for member in members {
            let parts: Vec<&str> = member.split_terminator('/').collect();
            let dropped = match folders {
                Folders::WithoutFirst(count) => count,
                Folders::Dropped => parts.len().saturating_sub(1),
            };
            let kept = parts.get(dropped..).unwrap_or_default().join("/");
            // A member may be a folder, or a pattern for what is in one.
            let folder = if kept.contains('*') {
                kept.rsplit_once('/').unwrap_or_default().0
            } else {
                &kept
            };
            self.effects
                .extend(self.path(&format!("{into}/{folder}")).map(Effect::Unpacks));
        }
    }
}

/// What becomes of the folders in a member's name.
#[derive(Clone, Copy)]
enum Folders {
    WithoutFirst(usize),
    Dropped,
}

/// Rewrites tar's old style, in which `xfC a.tar b` means `-x -f a.tar -C b`.
fn with_dashes(args: &[String]) -> Vec<String> {
    let Some((letters, rest)) = args
        .split_first()
        .filter(|(first, _)| !first.starts_with('-'))
    else {
        return args.to_vec();
    };
    let mut rest = rest.iter().cloned();
    let mut rewritten = Vec::new();
    for letter in letters.chars() {
        let option = format!("-{letter}");
        let takes_value = TAR_WITH_VALUE.split(' ').any(|known| known == option);
        rewritten.push(option);
        if takes_value {
            rewritten.extend(rest.next());
        }
    }
    rewritten.extend(rest);
    rewritten
}
