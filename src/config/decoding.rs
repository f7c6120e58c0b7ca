//! The keys of a `[[topic]]` entry that say how its records are written.

use std::sync::Arc;

use toml::Value;

use super::section::Section;
use super::values::{self, Parsed, choice};
use super::{Secret, Tls, secret, tls};
use crate::changelog::avro::Schemas;
use crate::changelog::{Decoding, Format, KeyFormat, Placeholder};
use crate::expr::Slots;
use crate::value::Type;

#[derive(Debug)]
pub struct RegistryConfig {
    pub url: String,
    pub login: Option<(String, Secret)>,
    pub tls: Option<Tls>,
    pub schemas: Arc<Schemas>,
}

pub(super) fn registry(entry: &mut Section<'_>) -> Option<RegistryConfig> {
    let given = entry.has("schema_registry");
    let plain = entry.rest().remove("ignore_schema").is_some_and(|value| values::boolean(value) == Ok(true));
    let mut section = entry.section_or("schema_registry", "url");
    let url = if given { section.require("url", "\"https://registry-1:8081\"", url) } else { section.take("url", url) };
    let login = section.take("user", values::word).zip(section.take("password", secret::text));
    section.only_with("user", section.has("password"), "`password`");
    section.only_with("password", section.has("user"), "`user`");
    section.only_with("tls", url.as_ref().is_none_or(|url| url.starts_with("https:")), "an https:// URL");
    let tls = tls::read(&mut section, "tls");
    let url = url?;
    Some(RegistryConfig { schemas: Arc::new(Schemas::of_registry(&url, plain)), url, login, tls })
}

/// The URL is not repeated, since it may hold a password.
fn url(value: Value) -> Parsed<String> {
    match values::word(value)?.parse::<ureq::http::Uri>() {
        Ok(url) if url.authority().is_some_and(|host| host.as_str().contains('@')) => {
            Err("must hold no password. Write { url = \"…\", user = \"…\", password = { env = \"NAME\" } }".into())
        }
        Ok(url) if matches!(url.scheme_str(), Some("http" | "https")) && url.query().is_none() => {
            Ok(url.to_string().trim_end_matches('/').to_owned())
        }
        _ => Err("must be one URL that starts with http:// or https://".into()),
    }
}

pub(super) fn format(section: &mut Section<'_>) -> Option<Format> {
    section.require("format", "\"debezium\"", |value| choice(value, &Format::ALL.map(|format| (format.name(), format))))
}

/// To be called once `slots` knows every field that the entry names.
pub(super) fn read(
    section: &mut Section<'_>,
    format: Option<Format>,
    slots: &Slots,
    registry: Option<&RegistryConfig>,
) -> Option<Decoding> {
    let own_keys = format.is_some_and(Format::mixes_tables);
    section.only_with("schema_registry", !own_keys, "the formats debezium, debezium-flat, upsert and json");
    section.only_with("key_format", !own_keys, "a format that takes its key from Kafka's");
    section.only_with("unavailable_value", format.is_none_or(Format::is_debezium), "Debezium's formats");
    let placeholder = section.take("unavailable_value", placeholder).unwrap_or_default();
    let keys = keys(section, slots);

    let ignore_schema = section.take("ignore_schema", values::boolean).unwrap_or(false);
    let wants_document_id = format == Some(Format::Debezium) && slots.find("_id").is_some();
    Some(Decoding {
        format: format?,
        keys,
        avro: registry.map(|registry| Arc::clone(&registry.schemas)),
        placeholder,
        ignore_schema,
        wants_document_id,
    })
}

fn placeholder(value: Value) -> Parsed<Placeholder> {
    let text = values::string(value)?;
    let bytes = text
        .strip_prefix("hex:")
        .map_or(Ok(text.clone().into_bytes()), hex::decode)
        .ok()
        .filter(|bytes| !bytes.is_empty());
    bytes.map(|bytes| Placeholder::new(&bytes)).ok_or_else(|| "must be text, or hex: and pairs of hex digits".into())
}

fn keys(section: &mut Section<'_>, slots: &Slots) -> Option<KeyFormat> {
    let format =
        section.take("key_format", |value| choice(value, &["json", "raw", "csv", "none"].map(|name| (name, name))));
    let delimiter = section.take("key_delimiter", |value| match *values::string(value)?.as_bytes() {
        [delimiter] => Ok(delimiter),
        _ => Err("must be one ASCII character".into()),
    });
    section.only_with("key_delimiter", format == Some("csv"), "key_format = \"csv\"");
    match format {
        Some("raw") => section.require("key_fields", "\"id\"", |value| raw(values::names(value)?, slots)),
        Some("csv") => {
            let fields = section.require("key_fields", "[\"site\", \"id\"]", values::names)?;
            Some(KeyFormat::Csv { fields, delimiter: delimiter.unwrap_or(b',') })
        }
        json => {
            section.take("key_fields", values::names);
            section.only_with("key_fields", false, "key_format = \"raw\" or \"csv\"");
            json.map(|name| if name == "json" { KeyFormat::Json } else { KeyFormat::Ignored })
        }
    }
}

fn raw(names: Vec<String>, slots: &Slots) -> Parsed<KeyFormat> {
    let [name] =
        <[String; 1]>::try_from(names).map_err(|_| "a raw key is one field. For several, use key_format = \"csv\"")?;
    match slots.find(&name).and_then(|slot| slots.declared(slot)).cloned().unwrap_or(Type::String) {
        of_type @ (Type::String | Type::Bytes | Type::Integer(_)) => Ok(KeyFormat::Raw(name, of_type)),
        other => {
            Err(format!("a raw key is STRING, BYTES or an integer, not {other}. For text, use key_format = \"csv\""))
        }
    }
}
