//! An Avro schema as the layout of its bytes and the type of its values.
//!
//! Debezium's logical types are attributes of primitive types, which the Avro crates drop while parsing.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value as Json;

use crate::bad_record::{BadRecord, Result};
use crate::changelog::connect_schema;
use crate::value::{Members, Type};
use crate::{json, limits};

#[derive(Clone, Debug)]
pub(super) struct Schema {
    pub(super) shape: Shape,
    pub(super) of_type: Type,
    /// Named types can stack up deeper than the text nests.
    depth: usize,
}

#[derive(Clone, Debug)]
pub(super) enum Shape {
    Null,
    Boolean,
    Integer,
    Float,
    Double,
    Bytes,
    String,
    Fixed(usize),
    /// Each symbol as JSON.
    Enum(Arc<[String]>),
    Array(Arc<Shape>),
    Map(Arc<Shape>),
    Union(Arc<[Shape]>),
    /// Each field with the JSON that leads up to its value.
    Record(Arc<[(String, Shape)]>),
}

impl Schema {
    /// The last text is the schema. Those before it define the types that it refers to.
    pub(super) fn parse(texts: &[String], plain: bool) -> Result<Schema> {
        let mut named = Named { types: HashMap::new(), plain };
        let last = texts.iter().map(|text| named.schema(&serde_json::from_str(text).ok()?, "")).reduce(|a, b| a.and(b));
        last.flatten().ok_or_else(|| {
            BadRecord::new(
                "its schema is recursive, nests too deeply, or is not Avro",
                "use a flat Avro schema, or JSON, for this topic",
            )
        })
    }

    fn around(shape: Shape, of_type: Type, inner: &[Schema]) -> Option<Schema> {
        let depth = 1 + inner.iter().map(|schema| schema.depth).max().unwrap_or(0);
        (depth <= limits::NESTING).then_some(Schema { shape, of_type, depth })
    }
}

struct Named {
    types: HashMap<String, Schema>,
    plain: bool,
}

impl Named {
    fn schema(&mut self, json: &Json, namespace: &str) -> Option<Schema> {
        match json {
            Json::Array(branches) => self.union(branches, namespace),
            Json::Object(_) if !json["type"].is_string() => self.schema(&json["type"], namespace),
            _ => self.single(json.as_str().or(json["type"].as_str())?, json, namespace),
        }
    }

    fn union(&mut self, branches: &[Json], namespace: &str) -> Option<Schema> {
        let branches: Vec<_> = branches.iter().map(|branch| self.schema(branch, namespace)).collect::<Option<_>>()?;
        let mut typed = branches.iter().filter(|branch| !matches!(branch.shape, Shape::Null));
        let of_type = match (typed.next(), typed.next()) {
            (Some(only), None) => only.of_type.clone(),
            _ => Type::Unknown,
        };
        Schema::around(Shape::Union(branches.iter().map(|branch| branch.shape.clone()).collect()), of_type, &branches)
    }

    fn single(&mut self, kind: &str, json: &Json, namespace: &str) -> Option<Schema> {
        let full_name =
            json["name"].as_str().map(|name| qualified(name, json["namespace"].as_str().unwrap_or(namespace)));
        let plain = self.plain;
        let leaf = |shape, physical| Schema::around(shape, leaf_type(json, physical, plain)?, &[]);
        let schema = match kind {
            "null" => Schema::around(Shape::Null, Type::Unknown, &[]),
            "boolean" => leaf(Shape::Boolean, "boolean"),
            "int" => leaf(Shape::Integer, json["connect.type"].as_str().unwrap_or("int32")),
            "long" => leaf(Shape::Integer, "int64"),
            "float" => leaf(Shape::Float, "float"),
            "double" => leaf(Shape::Double, "double"),
            "bytes" => leaf(Shape::Bytes, "bytes"),
            "string" => leaf(Shape::String, "string"),
            "fixed" => leaf(Shape::Fixed(json["size"].as_u64()?.try_into().ok()?), "bytes"),
            "enum" => {
                let symbols = json["symbols"].as_array()?.iter().map(|symbol| symbol.as_str().map(json::quote));
                leaf(Shape::Enum(symbols.collect::<Option<_>>()?), "string")
            }
            "array" => {
                let item = self.schema(&json["items"], namespace)?;
                Schema::around(
                    Shape::Array(item.shape.clone().into()),
                    Type::Array(item.of_type.clone().into()),
                    &[item],
                )
            }
            "map" => {
                let value = self.schema(&json["values"], namespace)?;
                let of_type = Type::Map((Type::String, value.of_type.clone()).into());
                Schema::around(Shape::Map(value.shape.clone().into()), of_type, &[value])
            }
            "record" | "error" => self.record(json, full_name.as_ref()?.rsplit_once('.').map_or("", |name| name.0)),
            name => return self.types.get(&qualified(name, namespace)).or(self.types.get(name)).cloned(),
        }?;
        self.types.extend(full_name.map(|name| (name, schema.clone())));
        Some(schema)
    }

    fn record(&mut self, json: &Json, namespace: &str) -> Option<Schema> {
        let field = |field: &Json| Some((field["name"].as_str()?.to_owned(), self.schema(&field["type"], namespace)?));
        let (names, fields): (Vec<_>, Vec<_>) = json["fields"].as_array()?.iter().map(field).collect::<Option<_>>()?;
        let lead = |(position, name): (usize, &String)| {
            format!("{}{}:", if position == 0 { "" } else { "," }, json::quote(name))
        };
        let shape = Shape::Record(
            names.iter().enumerate().map(lead).zip(fields.iter().map(|field| field.shape.clone())).collect(),
        );
        // Some of Debezium's single values are records.
        let of_type = match leaf_type(json, "string", self.plain)? {
            Type::String => Type::Struct(
                Members::new(names.into_iter().zip(fields.iter().map(|field| field.of_type.clone())).collect()).into(),
            ),
            single => single,
        };
        Schema::around(shape, of_type, &fields)
    }
}

fn qualified(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() { name.to_owned() } else { format!("{namespace}.{name}") }
}

/// Connect's name for a type comes first: it tells a wall clock from an instant, which Avro's does not.
fn leaf_type(json: &Json, physical: &str, plain: bool) -> Option<Type> {
    if let Some(name) = json["connect.name"].as_str().filter(|_| !plain) {
        return connect_schema::leaf(
            physical,
            Some(name),
            serde_json::from_value(json["connect.parameters"].clone()).ok()?,
        );
    }
    Some(match json["logicalType"].as_str().unwrap_or_default() {
        "decimal" => Type::decimal(
            Some(json["scale"].as_i64().unwrap_or(0))
                .filter(|scale| (0..=limits::DECIMAL_DIGITS as i64).contains(scale))?,
        ),
        "date" => Type::Date,
        "time-millis" => Type::Time(Some(3)),
        "time-micros" => Type::Time(Some(6)),
        "timestamp-millis" => Type::Instant(Some(3)),
        "timestamp-micros" => Type::Instant(Some(6)),
        "timestamp-nanos" => Type::Instant(Some(9)),
        "local-timestamp-millis" => Type::Timestamp(Some(3)),
        "local-timestamp-micros" => Type::Timestamp(Some(6)),
        "local-timestamp-nanos" => Type::Timestamp(Some(9)),
        _ => {
            return connect_schema::leaf(
                physical,
                None,
                serde_json::from_value(json["connect.parameters"].clone()).ok()?,
            );
        }
    })
}
