use optimizer_gate::{Document, Edit, Format, KeyPath};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

fn edited(format: Format, text: &str, edit: &Edit) -> String {
    Document::parse(text, format)
        .unwrap()
        .edit(edit)
        .unwrap_or_else(|error| panic!("{error}: {edit:?} in\n{text}"))
        .text()
        .to_owned()
}

#[test]
fn a_json5_edit_keeps_every_other_byte_and_follows_the_style() {
    let remove = |path: &str| Edit::Remove(path.into());
    for (before, edit, after) in [
        (
            "{ a: 0x1F, /* x */ b: .5, c: '${V}' } // y",
            Edit::set("b", 2),
            "{ a: 0x1F, /* x */ b: 2, c: '${V}' } // y",
        ),
        (
            "\u{feff}{\r\n\ta: 1, // x\r\n}",
            Edit::set("b.c", true),
            "\u{feff}{\r\n\ta: 1, // x\r\n\tb: {\r\n\t\tc: true,\r\n\t},\r\n}",
        ),
        (
            "{\n    \"a\": 1 // x\n}\n",
            Edit::set("b", "é"),
            "{\n    \"a\": 1, // x\n    \"b\": \"é\"\n}\n",
        ),
        (
            "{\n  a: 1,\n  // why\n  b: 2 // so\n}",
            remove("b"),
            "{\n  a: 1\n  // why\n  // so\n}",
        ),
        (
            "{ a: [1, 2, 1] }",
            Edit::RemoveItem("a".into(), 1.into()),
            "{ a: [2] }",
        ),
        (
            "{ a: { /* x */ b: 1 } }",
            Edit::Move("a".into(), "c.d".into()),
            "{ c: { d: { /* x */ b: 1 } } }",
        ),
        (
            "{\n  _note: 'x',\n  a: 1\n}",
            Edit::CommentOut("_note".into()),
            "{\n  // _note: 'x',\n  a: 1\n}",
        ),
    ] {
        assert_eq!(edited(Format::Json5, before, &edit), after);
    }
}

#[test]
fn a_toml_edit_keeps_every_other_byte() {
    let server = Edit::set("servers.aq", json!({ "args": ["mcp"] }));
    for (before, edit, after) in [
        (
            "a = 'x' # why\r\n\r\n[t]\r\nb = 1_000\r\n",
            Edit::set("a", "y"),
            "a = \"y\" # why\r\n\r\n[t]\r\nb = 1_000\r\n",
        ),
        (
            "a = 1\n[t]\nb = 2\n",
            Edit::set("c", 3),
            "a = 1\nc = 3\n[t]\nb = 2\n",
        ),
        ("t.a = 1\n", Edit::set("t.b", 2), "t.a = 1\nt.b = 2\n"),
        (
            "[servers.x] # mine\nodd = 1\n",
            server.clone(),
            "[servers.x] # mine\nodd = 1\n\n[servers.aq]\nargs = [\"mcp\"]\n",
        ),
        (
            "servers = { x = {} }\n",
            server,
            "servers = { x = {}, aq = { args = [\"mcp\"] } }\n",
        ),
        (
            "[t]\n# why\na = 1\nb = 2\n",
            Edit::Remove("t.a".into()),
            "[t]\n# why\nb = 2\n",
        ),
    ] {
        assert_eq!(edited(Format::Toml, before, &edit), after);
    }
}

#[test]
fn a_section_that_is_added_and_removed_leaves_the_bytes_as_they_were() {
    for text in [
        "",
        "a = 1",
        "a = 1\n",
        "a = 1\n\n",
        "# only\r\n",
        "[t]\r\na = 1",
        "\u{feff}[servers.x]\na = 1 # so\n",
    ] {
        let added = edited(
            Format::Toml,
            text,
            &Edit::set("servers.aq", json!({ "a": 1, "b": [2] })),
        );
        assert_eq!(
            edited(Format::Toml, &added, &Edit::Remove("servers.aq".into())),
            text
        );
    }
}

#[test]
fn a_repeated_key_reads_as_its_last_value_and_is_never_edited() {
    let document = Document::parse("{ a: 1,\n a: 2, b: 0 }", Format::Json5).unwrap();
    assert_eq!(document.value()["a"], 2);
    let error = document.edit(&Edit::set("b", 1)).unwrap_err();
    assert_eq!(
        error.to_string(),
        "line 2: the key `a` occurs twice; delete one of them first"
    );
}

#[test]
fn what_the_hosts_refuse_does_not_parse() {
    for text in [
        "{ a: 1 b: 2 }",
        "{ 12: 1 }",
        "{ a: 'x\ny' }",
        "{} {}",
        "{ a: 1,, }",
    ] {
        assert!(Document::parse(text, Format::Json5).is_err(), "{text}");
    }
    for text in [
        "{ a: 1 }",
        "{\"a\": 1,}",
        "{\"a\": 'x'}",
        "{} // x",
        "{\"a\": 0x1}",
    ] {
        assert!(Document::parse(text, Format::Json).is_err(), "{text}");
    }
}

fn key() -> impl Strategy<Value = String> {
    prop::sample::select(vec!["a", "b", "c", "d.e", "ü x", "\"q\\"]).prop_map(str::to_owned)
}

fn object() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        any::<bool>().prop_map(Value::from),
        (-9..9).prop_map(Value::from),
        "[a,/*#}\\]'\"\n é]{0,4}".prop_map(Value::from)
    ];
    let table = |inner| prop::collection::btree_map(key(), inner, 0..4).prop_map(Value::from_iter);
    table(
        scalar
            .prop_recursive(3, 12, 3, move |inner| {
                prop_oneof![
                    prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                    table(inner)
                ]
            })
            .boxed(),
    )
}

/// `value` as JSON5, with the next of `gaps` between any two tokens.
fn spread(value: &Value, gap: &mut dyn FnMut() -> String) -> String {
    let (open, close, entries): (_, _, Vec<(String, &Value)>) = match value {
        Value::Object(entries) => (
            '{',
            '}',
            entries
                .iter()
                .map(|(key, value)| (format!("{}:", json!(key)), value))
                .collect(),
        ),
        Value::Array(items) => (
            '[',
            ']',
            items.iter().map(|item| (String::new(), item)).collect(),
        ),
        scalar => return scalar.to_string(),
    };
    let parts: Vec<String> = entries
        .into_iter()
        .map(|(key, value)| [gap(), key, spread(value, gap), gap()].concat())
        .collect();
    format!("{open}{}{}{close}", parts.join(","), gap())
}

/// The path that `keys` name, cut where it would pass through something other than an object.
fn reachable(value: &Value, keys: &[String]) -> KeyPath {
    let mut at = value;
    keys.iter()
        .take_while(|key| {
            (at.is_object() || at.is_null()) && {
                at = &at[*key];
                true
            }
        })
        .collect()
}

fn set_in(mut value: Value, path: &KeyPath, new: Value) -> Value {
    *path.keys().iter().fold(&mut value, |at, key| &mut at[key]) = new;
    value
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, cases: 500, ..Config::default() })]

    #[test]
    fn json5_in_any_layout_takes_a_value_and_loses_no_comment(
        value in object(),
        keys in prop::collection::vec(key(), 1..4),
        gaps in prop::collection::vec(prop::sample::select(vec!["", " ", "\n  ", "\r\n", "/* @, */", " // @ }\n"]), 1..8),
    ) {
        let mut gaps = gaps.iter().cycle();
        let text = spread(&value, &mut || gaps.next().unwrap().to_string());
        let path = reachable(&value, &keys);
        let old = path.keys().iter().fold(&value, |at, key| &at[key]);
        let is_leaf = !old.is_object() && !old.is_array();
        let set = edited(Format::Json5, &text, &Edit::set(path.clone(), 7));
        prop_assert_eq!(Document::parse(&set, Format::Json5).unwrap().value(), set_in(value.clone(), &path, 7.into()));
        let removed = edited(Format::Json5, &set, &Edit::Remove(path));
        prop_assert!(!is_leaf || removed.matches('@').count() == text.matches('@').count(), "{}\n{}", text, removed);
    }

    #[test]
    fn edits_made_together_mean_what_they_do_one_by_one(
        value in object(),
        steps in prop::collection::vec((prop::collection::vec(key(), 1..4), prop::option::of(0..3)), 1..6),
        pretty: bool,
    ) {
        let text = if pretty { format!("{value:#}") } else { value.to_string() };
        let original = Document::parse(text, Format::Json5).unwrap();
        let mut one_by_one = original.clone();
        let mut edits = Vec::new();
        for (keys, number) in steps {
            let path = reachable(&one_by_one.value(), &keys);
            let edit = number.map_or(Edit::Remove(path.clone()), |number| Edit::set(path, number));
            one_by_one = one_by_one.edit(&edit).unwrap();
            edits.push(edit);
        }
        prop_assert_eq!(original.edit_all(&edits).unwrap().value(), one_by_one.value());
    }

    #[test]
    fn a_key_that_is_added_to_json_and_removed_leaves_the_bytes_as_they_were(value in object(), new in object(), pretty: bool) {
        let text = if pretty { format!("{value:#}\n") } else { value.to_string() };
        let added = edited(Format::Json, &text, &Edit::set("new", new.clone()));
        prop_assert_eq!(serde_json::from_str::<Value>(&added).unwrap(), set_in(value, &"new".into(), new));
        prop_assert_eq!(edited(Format::Json, &added, &Edit::Remove("new".into())), text);
    }

    #[test]
    fn toml_in_either_layout_takes_a_value(value in object(), keys in prop::collection::vec(key(), 1..4), pretty: bool) {
        let text = if pretty { toml_edit::ser::to_string_pretty(&value) } else { toml_edit::ser::to_string(&value) }.unwrap();
        let path = reachable(&value, &keys);
        let set = edited(Format::Toml, &text, &Edit::set(path.clone(), "\u{7f}\n"));
        prop_assert_eq!(toml_edit::de::from_str::<Value>(&set).unwrap(), set_in(value, &path, "\u{7f}\n".into()));
        edited(Format::Toml, &set, &Edit::Remove(path));
    }

    #[test]
    fn no_text_makes_parsing_or_editing_panic(text in "[\\{\\}\\[\\]a:=,.'\"/*#\r\n é\u{feff}1\\\\]{0,24}") {
        for (format, text) in [(Format::Json5, format!("{{{text}}}")), (Format::Toml, text)] {
            if let Ok(after) = Document::parse(text, format).and_then(|document| document.edit(&Edit::set("a.a", 1))) {
                prop_assert_eq!(&after.value()["a"]["a"], 1);
            }
        }
    }
}
