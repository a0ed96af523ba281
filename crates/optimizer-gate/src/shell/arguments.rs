//! Tells a program's options from its operands.

pub(super) struct Arguments<'a> {
    /// Each option, as `-x` or `--name`, with its value if it has one.
    options: Vec<(String, Option<&'a str>)>,
    pub operands: Vec<&'a str>,
}

impl<'a> Arguments<'a> {
    /// `with_value` are the options that take a value, with spaces between them.
    pub(super) fn parse(args: &'a [String], with_value: &str) -> Self {
        let takes_value = |name: &str| with_value.split(' ').any(|option| option == name);
        let mut parsed = Self {
            options: Vec::new(),
            operands: Vec::new(),
        };
        let mut args = args.iter().map(String::as_str);
        while let Some(arg) = args.next() {
            if arg == "--" {
                parsed.operands.extend(args.by_ref());
            } else if arg.starts_with("--") {
                let (name, value) = match arg.split_once('=') {
                    Some((name, value)) => (name, Some(value)),
                    None => (arg, takes_value(arg).then(|| args.next()).flatten()),
                };
                parsed.options.push((name.to_owned(), value));
            } else if let Some(letters) =
                arg.strip_prefix('-').filter(|letters| !letters.is_empty())
            {
                // What follows a dot is the value of an option such as `-i.bak`.
                for (at, letter) in letters
                    .char_indices()
                    .take_while(|(_, letter)| *letter != '.')
                {
                    let name = format!("-{letter}");
                    if takes_value(&name) {
                        let attached = Some(&letters[at + letter.len_utf8()..])
                            .filter(|rest| !rest.is_empty());
                        parsed
                            .options
                            .push((name, attached.or_else(|| args.next())));
                        break;
                    }
                    parsed.options.push((name, None));
                }
            } else {
                parsed.operands.push(arg);
            }
        }
        parsed
    }

    /// Whether any of the options in `names` is given.
    pub(super) fn has(&self, names: &str) -> bool {
        self.find(names).is_some()
    }

    pub(super) fn value(&self, names: &str) -> Option<&'a str> {
        self.find(names)?.1
    }

    fn find(&self, names: &str) -> Option<&(String, Option<&'a str>)> {
        self.options
            .iter()
            .find(|(option, _)| names.split(' ').any(|name| name == option))
    }
}

/// The command that a program such as `sudo` runs: all from the first word that is no option and no assignment.
pub(super) fn inner_command<'a>(mut args: &'a [String], with_value: &str) -> &'a [String] {
    while let [first, rest @ ..] = args {
        if with_value.split(' ').any(|option| option == first) {
            args = rest.get(1..).unwrap_or_default();
        } else if first.starts_with('-') || first.contains('=') {
            args = rest;
        } else {
            break;
        }
    }
    args
}
