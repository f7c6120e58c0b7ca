//! Kafka Connect's JSON schemas, with Debezium's logical types.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Deserialize;

use crate::limits;
use crate::value::{Members, Type, Width};

/// `default` is left out on purpose: it must never stand in for a null.
#[derive(Default, Deserialize)]
struct Schema {
    #[serde(rename = "type")]
    physical: String,
    name: Option<String>,
    field: Option<String>,
    parameters: Option<HashMap<String, String>>,
    fields: Option<Vec<Schema>>,
    items: Option<Box<Schema>>,
    keys: Option<Box<Schema>>,
    values: Option<Box<Schema>>,
}

/// `None` if this is no Connect schema.
pub(super) fn parse(json: &str) -> Option<Type> {
    serde_json::from_str::<Schema>(json).ok()?.to_type()
}

/// The type of a schema that has no members.
pub(super) fn leaf(physical: &str, name: Option<&str>, parameters: Option<HashMap<String, String>>) -> Option<Type> {
    Schema { physical: physical.into(), name: name.map(Into::into), parameters, ..Schema::default() }.to_type()
}

impl Schema {
    fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.as_ref()?.get(name).map(String::as_str)
    }

    fn to_type(&self) -> Option<Type> {
        let name = self.name.as_deref().unwrap_or_default();
        let prefixes = ["io.debezium.time.", "io.debezium.data.", "org.apache.kafka.connect.data."];
        Some(match prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or_default() {
            "Decimal" => {
                let scale: i64 = self.parameter("scale")?.parse().ok()?;
                (scale.unsigned_abs() <= limits::DECIMAL_DIGITS as u64).then(|| Type::decimal(scale))?
            }
            "VariableScaleDecimal" => Type::VariableDecimal,
            "Date" | "IsoDate" | "StructuredDate" => Type::Date,
            "Time" => Type::Time(Some(3)),
            "MicroTime" => Type::Time(Some(6)),
            "NanoTime" | "IsoTime" | "StructuredTime" => Type::Time(Some(9)),
            "Timestamp" => Type::Timestamp(Some(3)),
            "MicroTimestamp" => Type::Timestamp(Some(6)),
            "NanoTimestamp" => Type::Timestamp(Some(9)),
            "IsoTimestamp" | "StructuredTimestamp" => Type::Timestamp(None),
            "ZonedTimestamp" | "StructuredZonedTimestamp" => Type::Instant(None),
            "ZonedTime" | "StructuredZonedTime" => Type::ZonedTime,
            "MicroDuration" => Type::Interval(6),
            "NanoDuration" | "StructuredDuration" => Type::Interval(9),
            "Bits" => Type::Bits(self.parameter("length")?.parse().ok()?),
            _ => self.physical_type()?,
        })
    }

    fn physical_type(&self) -> Option<Type> {
        let source_type = self.parameter("__debezium.source.column.type").unwrap_or_default().to_ascii_uppercase();
        Some(match self.physical.as_str() {
            "boolean" => Type::Boolean,
            "int8" => Type::Integer(Width::Tiny),
            "int16" => Type::Integer(Width::Small),
            "int32" => Type::Integer(Width::Int),
            "int64" if source_type.starts_with("BIGINT UNSIGNED") => Type::UnsignedBigint,
            "int64" => Type::Integer(Width::Big),
            "float" | "float32" => Type::Float,
            "double" | "float64" => Type::Double,
            "string" => Type::String,
            "bytes" => Type::Bytes,
            "array" => Type::Array(Arc::new(self.items.as_ref()?.to_type()?)),
            "map" => Type::Map(Arc::new((self.keys.as_ref()?.to_type()?, self.values.as_ref()?.to_type()?))),
            "struct" => {
                let members =
                    self.fields.as_ref()?.iter().map(|member| Some((member.field.clone()?, member.to_type()?)));
                Type::Struct(Arc::new(Members::new(members.collect::<Option<_>>()?)))
            }
            _ => return None,
        })
    }
}
