use anyhow::{Context, ensure};
use clap::Args;
use itertools::Itertools;
use serde::Serialize;

use super::ConfigFile;
use super::output::{column_name, print_json, print_line, printable};
use crate::clients::{Clients, patiently};
use crate::edit::{Column, Target};
use crate::hbase::StoredCell;
use crate::mapping::{Address, Image, Mapping, Route};
use crate::reader::Reader;
use crate::value::{Encoding, Type, Value};

/// Print a row, decoded, from its source key
///
/// Give the fields of the source's key, or those that `row_key` uses. Their order and types, and the types of the
/// cells, are learnt from the topic's newest records. The status is 1 if there is no such row.
#[derive(Args)]
pub(super) struct Get {
    #[command(flatten)]
    file: ConfigFile,
    /// The topic whose entries apply [default: the only one that the configuration names]
    #[arg(long, value_name = "NAME")]
    topic: Option<String>,
    #[arg(value_name = "FIELD=VALUE", required = true, value_parser = field)]
    key: Vec<(String, String)>,
    /// Print one JSON object a row
    #[arg(long)]
    json: bool,
}

fn field(argument: &str) -> Result<(String, String), &'static str> {
    argument.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write FIELD=VALUE, as in id=42")
}

/// What a record of the topic tells about one entry.
#[derive(Default)]
struct Example {
    key_order: Vec<String>,
    /// With whether it came as a bare number.
    fields: Vec<(String, Type, bool)>,
    column_types: Vec<Type>,
}

#[derive(Serialize)]
struct Row {
    table: String,
    key: String,
    cells: Vec<Cell>,
}

#[derive(Serialize)]
struct Cell {
    column: String,
    value: Option<String>,
    /// Why the value is shown as its bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    undecoded: Option<String>,
    written: String,
}

impl Get {
    pub(super) fn execute(self) -> anyhow::Result<()> {
        let clients = Clients::new(self.file.load()?)?;
        let mut found = 0;
        for plan in super::plans_of_topic(&clients.config, self.topic.as_deref())? {
            let reader = clients.reader(plan);
            for (entry, example) in examples(&clients, &reader)?.iter().enumerate() {
                let row = self.read(&clients, &reader.plan.route, entry, example)?;
                found += row.cells.len();
                if self.json { print_json(&row) } else { row.print() }?;
            }
        }
        ensure!(found > 0, "there is no such row");
        Ok(())
    }

    fn read(&self, clients: &Clients, route: &Route, entry: usize, example: &Example) -> anyhow::Result<Row> {
        let (mapping, target) = (&route.mappings[entry], &route.targets[entry]);
        let get = |target: &Target, key: &[u8]| {
            let (keys, reader) = ([key], clients.store.reader());
            let rows = clients.runtime.block_on(patiently(|| reader.get(&target.table, &target.layout, &keys)));
            rows.map(|rows| rows.concat()).with_context(|| format!("table {}", target.table))
        };
        let given = self.typed(mapping, example)?;
        let is_source_key = example.key_order.is_empty() || given.iter().map(|field| field.0).eq(&example.key_order);
        let wrong_fields = || format!("the source's key has the fields {:?}", example.key_order);
        ensure!(is_source_key || !mapping.row_key.is_empty(), wrong_fields());
        let key = match mapping.address(&route.topic, &given)? {
            Address::Row(key) => key,
            Address::Index(key) if is_source_key => {
                let index = &route.targets[route.index_of(entry).expect("the entry has an index")];
                get(index, &key)?.first().map(|cell| cell.value.to_vec()).unwrap_or_default()
            }
            Address::Index(_) => anyhow::bail!(wrong_fields()),
        };
        let cells = if key.is_empty() { Vec::new() } else { get(target, &key)? };
        Ok(Row {
            table: target.table.to_string(),
            key: printable(&key),
            cells: cells.iter().map(|cell| decode(cell, mapping, example)).collect(),
        })
    }

    fn typed<'a>(&'a self, mapping: &Mapping, example: &Example) -> anyhow::Result<Vec<(&'a str, Value<'a>, Type)>> {
        let in_order =
            self.key.iter().sorted_by_key(|(name, _)| example.key_order.iter().position(|field| field == name));
        let typed = |(name, text): &'a (String, String)| {
            let is_bound = mapping.window.is_some() && matches!(&**name, "window_start" | "window_end");
            let (of_type, is_number) =
                if is_bound { (Type::Timestamp(Some(3)), false) } else { example.type_of(name, mapping) };
            let value = if is_number && of_type == Type::Unknown {
                Ok(Value::Number(text))
            } else {
                Value::String(text.into()).conform(&of_type)
            };
            Ok((name.as_str(), value.map_err(|bad| anyhow::anyhow!("{name}: {}", bad.cause()))?, of_type))
        };
        in_order.map(typed).collect()
    }
}

impl Example {
    fn of(mapping: &Mapping, row: &Image<'_, '_>) -> Example {
        let (key, after) = row.record_fields();
        let fields = after
            .iter()
            .chain(key)
            .map(|field| (field.name.to_string(), row.type_of_field(&field.name), !field.json.starts_with('"')));
        Example {
            key_order: key.iter().filter(|field| !field.added).map(|field| field.name.to_string()).collect(),
            fields: fields.collect(),
            column_types: mapping.columns.iter().map(|column| column.type_in(row)).collect(),
        }
    }

    fn type_of(&self, name: &str, mapping: &Mapping) -> (Type, bool) {
        let declared =
            || mapping.slots.find(name).and_then(|slot| mapping.slots.declared(slot)).cloned().unwrap_or(Type::Unknown);
        self.fields
            .iter()
            .find(|field| field.0 == name)
            .map_or_else(|| (declared(), false), |field| (field.1.clone(), field.2))
    }
}

/// One for each entry.
fn examples(clients: &Clients, reader: &Reader) -> anyhow::Result<Vec<Example>> {
    let route = &reader.plan.route;
    let mut examples = route.mappings.iter().map(|_| Example::default()).collect_vec();
    for chunk in clients.sample(&route.topic, &clients.topic(&route.topic)?, 200)? {
        clients.runtime.block_on(patiently(|| reader.learn_schemas(&chunk)))?;
        for (record, (mapping, example)) in
            chunk.records().flat_map(|record| std::iter::repeat(record).zip(route.mappings.iter().zip(0..)))
        {
            // A bad record is just no example.
            let _ = reader.with_mapper(|mapper| {
                mapper.visit(mapping, &route.topic, &record, |row, _| {
                    examples[example] = Example::of(mapping, row);
                    Ok(())
                })
            });
        }
    }
    Ok(examples)
}

fn decode(cell: &StoredCell, mapping: &Mapping, example: &Example) -> Cell {
    let of_type = match mapping.layout.column(&cell.family, &cell.qualifier) {
        Some(Column::Listed(index)) if index == mapping.columns.len() => Type::Boolean,
        Some(Column::Listed(index)) => example.column_types.get(index).cloned().unwrap_or(Type::Unknown),
        _ => example.type_of(&String::from_utf8_lossy(&cell.qualifier), mapping).0,
    };
    let decoded = if mapping.encoding == Encoding::Text {
        Ok(Value::Bytes(cell.value[..].into()))
    } else {
        mapping.encoding.read(&cell.value, &of_type)
    };
    let mut text = Vec::new();
    decoded.as_ref().unwrap_or(&Value::Bytes(cell.value[..].into())).write_text(&mut text);
    Cell {
        column: column_name((&cell.family, &cell.qualifier)),
        value: (decoded != Ok(Value::Null)).then(|| printable(&text)),
        undecoded: decoded.err().map(|bad| bad.cause().to_owned()),
        written: jiff::Timestamp::from_millisecond(cell.timestamp)
            .map_or_else(|_| cell.timestamp.to_string(), |time| format!("{time:.3}")),
    }
}

impl Row {
    fn print(&self) -> std::io::Result<()> {
        let written = self
            .cells
            .iter()
            .map(|cell| &cell.written)
            .max()
            .map_or(": not there".into(), |time| format!(", last written {time}"));
        print_line(format_args!("table {}, row {}{written}", self.table, self.key))?;
        self.cells.iter().try_for_each(|Cell { column, value, undecoded, .. }| {
            let why = undecoded.iter().map(|why| format!("  ({why})")).join("");
            print_line(format_args!(
                "  {column} {}{why}",
                value.as_ref().map_or("is null".into(), |value| format!("= {value}"))
            ))
        })
    }
}
