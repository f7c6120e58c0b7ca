//! The formats beyond relational Debezium, keys that are not JSON, and the index.

use super::{Case, case};
use crate::support::records::{Input, UNCHANGED, create, delete, plain, record, tombstone, update};

pub fn cases() -> Vec<Case> {
    [canal(), maxwell(), ogg(), mongodb(), other_databases(), keys(), index()].into_iter().flatten().collect()
}

fn canal_message(table: &str, kind: &str, data: &str, old: &str) -> Input {
    let types = r#"{"id":"int","v":"varchar(9)","raw":"BLOB"}"#;
    record(
        "",
        &format!(
            r#"{{"data":{data},"old":{old},"database":"shop","table":"{table}","type":"{kind}","pkNames":["id"],"mysqlType":{types},"isDdl":{},"es":1700000000000}}"#,
            data == "null"
        ),
    )
}

fn canal() -> Vec<Case> {
    let (entry, message) = (
        r"format = 'canal'
source_table = 'shop\.a'",
        canal_message,
    );
    let two = || message("a", "INSERT", r#"[{"id":"1","v":"x"},{"id":"2","v":"y"}]"#, "null");
    vec![
        case(
            "canal: many rows, other tables and DDL",
            entry,
            [
                two(),
                message("b", "DELETE", r#"[{"id":"1"}]"#, "null"),
                message("b", "TRUNCATE", "null", "null"),
                message("a", "ALTER", "null", "null"),
                message("a", "UPDATE", r#"[{"id":"1","v":null},{"id":"2","v":"z"}]"#, r#"[{"v":"x"},{"v":"y"}]"#),
            ],
            "1 d:id=1; 2 d:id=2 d:v=z",
        ),
        case(
            "canal: keys that shift down",
            entry,
            [two(), message("a", "UPDATE", r#"[{"id":"0","v":"x"},{"id":"1","v":"y"}]"#, r#"[{"id":"1"},{"id":"2"}]"#)],
            "0 d:id=0 d:v=x; 1 d:id=1 d:v=y",
        ),
        case(
            "canal: each row has its own old values",
            &format!("{entry}\nrow_key = 'v'\nold_key = 'before'"),
            [two(), message("a", "UPDATE", r#"[{"id":"1","v":"q"},{"id":"2","v":"y"}]"#, r#"[{"v":"x"},{}]"#)],
            "q d:id=1 d:v=q; y d:id=2 d:v=y",
        ),
        case(
            "canal: bytes are Latin-1",
            entry,
            [message("a", "INSERT", r#"[{"id":"1","raw":"\u0001ÿ"}]"#, "null")],
            r"1 d:id=1 d:raw=\x01\xff",
        ),
        case(
            "canal: one bad row stops them all",
            entry,
            [message("a", "INSERT", r#"[{"id":"1"},{"id":null}]"#, "null")],
            "",
        )
        .halting(0, "the row key is null"),
        case(
            "canal: truncate",
            entry,
            [two(), message("a", "TRUNCATE", "null", "null")],
            "1 d:id=1 d:v=x; 2 d:id=2 d:v=y",
        )
        .halting(1, "truncated"),
    ]
}

fn maxwell() -> Vec<Case> {
    let event = |key: &str, kind: &str, rest: &str| {
        record(key, &format!(r#"{{"database":"shop","table":"a","type":"{kind}","ts":1700000000,{rest}}}"#))
    };
    let (hash, array) = (r#"{"database":"shop","table":"a","pk.id":1}"#, r#"["shop","a",[{"id":2}]]"#);
    vec![case(
        "maxwell: bootstrap, both key forms and a key change",
        "format = 'maxwell'\nsource_table = '.*'\ncolumns = { 'd:v' = 'v', 'd:at' = 'meta.source_ts' }",
        [
            event("", "bootstrap-start", r#""data":{}"#),
            event(hash, "bootstrap-insert", r#""data":{"ID":1,"v":1}"#),
            event(array, "insert", r#""data":{"ID":2,"v":2}"#),
            event("", "table-alter", r#""sql":"ALTER""#),
            event(hash, "update", r#""data":{"ID":3,"v":1},"old":{"ID":1}"#),
            event(array, "delete", r#""data":{"ID":2,"v":2}"#),
        ],
        "3 d:v=1 d:at=2023-11-14T22:13:20Z",
    )]
}

fn ogg() -> Vec<Case> {
    let event = |op: &str, before: &str, after: &str| {
        record(
            "1_x",
            &format!(
                r#"{{"table":"S.A","op_type":"{op}","primary_keys":["id"],"before":{{{before}}},"after":{{{after}}}}}"#
            ),
        )
    };
    let (entry, columns) = (
        r"format = 'ogg'
source_table = 'S\.A'",
        "\ncolumns = { 'd:a' = 'a', 'd:b' = 'b', 'd:c' = 'c' }",
    );
    let compressed = || [event("I", "", r#""id":1,"a":1,"b":2,"c":3"#), event("U", "", r#""id":1,"a":5,"b":null"#)];
    let moved = |before| [event("I", "", r#""id":1,"a":1,"b":2,"c":3"#), event("U", before, r#""id":2"#)];
    vec![
        case("ogg: a compressed update of a family", entry, compressed(), "1 d:id=1 d:a=5 d:c=3"),
        case("ogg: a compressed update of columns", &format!("{entry}{columns}"), compressed(), "1 d:a=5 d:c=3"),
        case(
            "ogg: a delete with only its key",
            entry,
            [compressed().to_vec(), vec![event("D", r#""id":1"#, "")]].concat(),
            "",
        ),
        case(
            "ogg: a key change with a full old row",
            &format!("{entry}{columns}"),
            moved(r#""id":1,"a":1,"b":2,"c":3"#),
            "2 d:a=1 d:b=2 d:c=3",
        ),
        case("ogg: a compressed key change", entry, moved(r#""id":1"#), "1 d:id=1 d:a=1 d:b=2 d:c=3")
            .halting(1, "the update is compressed"),
        case(
            "ogg: a computed column lacks an input",
            &format!("{entry}\ncolumns = {{ 'd:sum' = 'a + c' }}"),
            compressed(),
            "1 d:sum=4",
        )
        .halting(1, "the update is compressed"),
    ]
}

fn mongodb() -> Vec<Case> {
    let quoted = |json: &str| serde_json::to_string(json).unwrap();
    let key = |id: &str| format!(r#"{{"id":{}}}"#, quoted(id));
    let event = |op: &str, id: &str, members: Option<&str>| {
        let after = members.map_or("null".into(), |members| quoted(&format!(r#"{{"_id": {id}, {members}}}"#)));
        record(
            &key(id),
            &format!(r#"{{"before":null,"after":{after},"source":{{"connector":"mongodb"}},"op":"{op}"}}"#),
        )
    };
    let (object_id, string_id) = (r#"{"$oid":"ab"}"#, r#""ab""#);
    let scalars = r#""n": {"$numberLong": "7"}, "at": {"$date": 1500}, "then": {"$date": {"$numberLong": "-1000"}}, "cost": {"$numberDecimal": "1.50"}, "raw": {"$binary": "AQ==", "$type": "00"}, "f": -Infinity, "s": "NaN", "doc": {"scale": 1, "value": "AQ=="}"#;
    vec![
        case(
            "mongodb: extended JSON",
            "row_key = '_id'",
            [event("c", object_id, Some(scalars))],
            r#"ab d:_id=ab d:n=7 d:at=1970-01-01T00:00:01.5Z d:then=1969-12-31T23:59:59Z d:cost=1.50 d:raw=\x01 d:f=-Infinity d:s=NaN d:doc={"scale":1,"value":"AQ=="}"#,
        ),
        case(
            "mongodb: two ids with the same digits",
            "exclude = '_id'",
            [
                event("c", object_id, Some(r#""a": 1"#)),
                event("c", string_id, Some(r#""a": 2, "b": 3"#)),
                event("u", string_id, Some(r#""b": 4"#)),
                event("u", string_id, None),
                event("d", object_id, None),
            ],
            r#""ab" d:b=4"#,
        ),
        case(
            "mongodb: documents that a transform has expanded",
            "",
            [
                r#"{"after":{"id":1},"source":{"connector":"mongodb"},"op":"c"}"#,
                r#"{"before":{"id":1},"source":{"connector":"mongodb"},"op":"d"}"#,
            ]
            .map(|value| record(r#"{"id":1}"#, value)),
            "",
        ),
        case(
            "mongodb: a tombstone finds its `_id`",
            "row_key = '_id'",
            [event("r", object_id, Some(r#""a": 1"#)), record(&key(object_id), "")],
            "",
        ),
    ]
}

fn other_databases() -> Vec<Case> {
    let number = r#"{"scale":0,"value":"A+k="}"#;
    let oracle = |op: &str, members: &str| {
        record(
            &format!(r#"{{"ID":{number}}}"#),
            &format!(
                r#"{{"after":{{"ID":{number},{members}}},"source":{{"connector":"oracle","scn":"7"}},"op":"{op}"}}"#
            ),
        )
    };
    let in_hex = "\"5f5f646562657a69756d5f756e617661696c61626c655f76616c7565\"";
    vec![
        case(
            "oracle: a NUMBER key, a fractional duration and unchanged LOBs",
            "types = { WAIT = 'INTERVAL' }",
            [
                oracle("c", r#""WAIT":1.5E6,"CLOB":"a","BLOB":"0a""#),
                oracle("u", &format!(r#""WAIT":2.5E6,"CLOB":{UNCHANGED},"BLOB":{in_hex}"#)),
            ],
            "1001 d:ID=1001 d:WAIT=PT2.5S d:CLOB=a d:BLOB=0a",
        ),
        case(
            "sql server: datetime2, datetimeoffset and an unchanged varbinary(max)",
            "types = { at = 'TIMESTAMP(7)', zoned = 'TIMESTAMP_LTZ(7)', raw = 'BYTES' }",
            [
                create(1, r#""raw":"YQ==""#),
                update(
                    1,
                    r#""at":1700000000123456700,"zoned":"2024-01-15T12:00:00.1234567+02:00","raw":"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==""#,
                ),
            ],
            "1 d:id=1 d:raw=a d:at=2023-11-14T22:13:20.1234567 d:zoned=2024-01-15T10:00:00.1234567Z",
        ),
        case(
            "a custom placeholder",
            "unavailable_value = 'hex:3f3f'",
            [create(1, r#""a":"x","b":"y","c":"z""#), update(1, &format!(r#""a":"??","b":[63, 63],"c":{UNCHANGED}"#))],
            "1 d:id=1 d:a=x d:b=y d:c=__debezium_unavailable_value",
        ),
    ]
}

fn keys() -> Vec<Case> {
    let upsert = |keys: &str| format!("format = 'upsert'\n{keys}");
    let binary = |key: &[u8], value: &str| Input { key: Some(key.into()), ..record("", value) };
    vec![
        case(
            "raw text keys",
            &upsert("key_format = 'raw'\nkey_fields = 'id'"),
            [record("a\"b", r#"{"v":1}"#), record("null", r#"{"v":2}"#), record("x", "{}"), record("x", "")],
            r#"a"b d:id=a"b d:v=1; null d:id=null d:v=2"#,
        ),
        case(
            "raw integer keys",
            &upsert("key_format = 'raw'\nkey_fields = 'id'\ntypes = { id = 'INT' }"),
            [binary(&[255, 255, 255, 254], "{}"), binary(b"7", "{}")],
            "-2 d:id=-2",
        )
        .halting(1, "a raw INT has 4"),
        case(
            "csv keys",
            &upsert("key_format = 'csv'\nkey_fields = ['a', 'b']"),
            [record(r#""x,""y",1"#, "{}"), record("z,", "{}"), record("1,2,3", "{}")],
            r#"x,"y|1 d:a=x,"y d:b=1; z| d:a=z d:b="#,
        )
        .halting(2, "another number of fields"),
    ]
}

fn index() -> Vec<Case> {
    let entry = "row_key = 'email'\nold_key = 'index'\nexclude = 'email'";
    let (at, upsert) = (|email: &str| format!(r#""email":"{email}""#), format!("format = 'upsert'\n{entry}"));
    vec![
        case(
            "index: moves and tombstones",
            &upsert,
            [
                plain(1, &at("a")),
                plain(2, &at("b")),
                plain(1, &at("c")),
                plain(1, &at("d")),
                tombstone(2),
                tombstone(3),
            ],
            "d d:id=1",
        ),
        case(
            "index: one row takes the key that another has left",
            entry,
            [
                create(1, &at("a")),
                create(2, &at("b")),
                update(1, &at("c")),
                update(2, &at("a")),
                delete(1),
                tombstone(1),
            ],
            "a d:id=2",
        ),
        case(
            "index: soft deletes",
            &format!("{entry}\non_delete = 'soft'"),
            [create(1, &at("a")), update(1, &at("b")), delete(1), tombstone(1), create(1, &at("c"))],
            "a d:id=1 d:_deleted=true; b d:id=1 d:_deleted=true; c d:id=1 d:_deleted=false",
        ),
        case(
            "index: a row leaves `where` with no key",
            &format!("{upsert}\nwhere = 'email IS NOT NULL'"),
            [plain(1, &at("a")), plain(1, "")],
            "",
        ),
        case(
            "index: any update may be a move",
            entry,
            [create(1, &at("a")), update(1, &format!(r#"{},"doc":{UNCHANGED}"#, at("a")))],
            "a d:id=1",
        )
        .halting(1, "left it out as unchanged"),
    ]
}
