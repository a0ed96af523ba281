use toml_edit::{Item, TableLike, Value};

use super::{Entries, Kind, Layout, MAX_DEPTH, Node, ParseFailure, too_deep};

pub(super) fn parse(text: &str) -> Result<Node, ParseFailure> {
    // The error's own text would quote the line, which may hold a secret.
    let document = toml_edit::Document::parse(text).map_err(|error| {
        (
            error.span().map_or(0, |span| span.start),
            error.message().to_owned(),
        )
    })?;
    Ok(Node {
        layout: Layout::Section,
        ..Node::new(entries(document.as_table(), 0)?, 0..0)
    })
}

fn entries(table: &dyn TableLike, depth: usize) -> Result<Kind, ParseFailure> {
    let entry = |(key, item): (&str, &Item)| {
        let start = table
            .key(key)
            .and_then(toml_edit::Key::span)
            .map_or(0, |span| span.start);
        if depth > MAX_DEPTH {
            return Err(too_deep(start));
        }
        let node = match item {
            Item::Value(inline) => value(inline, depth + 1)?,
            Item::Table(table) => section(table, depth + 1)?,
            Item::ArrayOfTables(tables) => {
                let items = tables
                    .iter()
                    .map(|table| section(table, depth + 1))
                    .collect::<Result<_, _>>()?;
                Node {
                    layout: Layout::Implied,
                    ..Node::new(Kind::List(items), start..start)
                }
            }
            Item::None => Node::new(Kind::Scalar(serde_json::Value::Null), start..start),
        };
        Ok((key.to_owned(), Node { start, ..node }))
    };
    let entries = table.iter().map(entry).collect::<Result<_, _>>()?;
    Ok(Kind::Table(Entries::new(entries, |_, _| {})))
}

fn section(table: &toml_edit::Table, depth: usize) -> Result<Node, ParseFailure> {
    let layout = match (table.is_dotted(), table.is_implicit()) {
        (true, _) => Layout::Dotted,
        (false, true) => Layout::Implied,
        (false, false) => Layout::Section,
    };
    Ok(Node {
        layout,
        ..Node::new(entries(table, depth)?, table.span().unwrap_or_default())
    })
}

fn value(inline: &Value, depth: usize) -> Result<Node, ParseFailure> {
    let kind = match inline {
        Value::String(string) => Kind::Scalar(string.value().as_str().into()),
        Value::Integer(integer) => Kind::Scalar((*integer.value()).into()),
        Value::Float(float) => Kind::Scalar((*float.value()).into()),
        Value::Boolean(boolean) => Kind::Scalar((*boolean.value()).into()),
        Value::Datetime(time) => Kind::Scalar(time.value().to_string().into()),
        Value::Array(items) => Kind::List(
            items
                .iter()
                .map(|item| value(item, depth + 1))
                .collect::<Result<_, _>>()?,
        ),
        Value::InlineTable(table) => entries(table, depth)?,
    };
    let is_dotted = inline
        .as_inline_table()
        .is_some_and(toml_edit::InlineTable::is_dotted);
    let layout = if is_dotted {
        Layout::Dotted
    } else {
        Layout::Inline
    };
    Ok(Node {
        layout,
        ..Node::new(kind, inline.span().unwrap_or_default())
    })
}
