//! The parts of HBase's protobuf messages that the sink uses. They are proto2: required fields are always sent.

use prost::Message;

/// Declares messages as `number: name (prost's attributes) type`.
macro_rules! messages {
    ($($name:ident { $($tag:tt: $field:ident ($($kind:tt)*) $type:ty),* $(,)? })*) => {$(
        #[derive(Clone, PartialEq, Message)]
        pub(in crate::hbase) struct $name {
            $(#[prost($($kind)*, tag = $tag)] pub(in crate::hbase) $field: $type,)*
        }
    )*};
}

messages! {
    Empty {}
    ConnectionHeader {
        1: user (message, optional) Option<User>,
        2: service (string, required) String,
        3: codec (string, required) String,
        5: version (message, required) VersionInfo,
    }
    User { 1: name (string, required) String }
    VersionInfo {
        1: version (string, required) String,
        2: url (string, required) String,
        3: revision (string, required) String,
        4: user (string, required) String,
        5: date (string, required) String,
        6: checksum (string, required) String,
        7: major (uint32, required) u32,
        8: minor (uint32, required) u32,
    }
    RequestHeader {
        1: call_id (uint32, required) u32,
        3: method (string, required) String,
        4: has_parameter (bool, required) bool,
        5: cell_block (message, optional) Option<CellBlock>,
        6: priority (uint32, required) u32,
        7: timeout_millis (uint32, required) u32,
    }
    ResponseHeader {
        1: call_id (uint32, required) u32,
        2: exception (message, optional) Option<Exception>,
    }
    CellBlock { 1: length (uint32, required) u32 }
    Exception {
        1: class (string, required) String,
        2: text (bytes = "vec", required) Vec<u8>,
    }

    Pair {
        1: name (bytes = "vec", required) Vec<u8>,
        2: value (bytes = "vec", required) Vec<u8>,
    }
    TableName {
        1: namespace (string, required) String,
        2: name (string, required) String,
    }
    ServerName {
        1: host (string, required) String,
        2: port (uint32, required) u32,
    }
    RegionName {
        1: kind (uint32, required) u32,
        2: name (bytes = "vec", required) Vec<u8>,
    }
    RegionInfo {
        1: id (uint64, required) u64,
        3: start (bytes = "vec", required) Vec<u8>,
        4: end (bytes = "vec", required) Vec<u8>,
        5: offline (bool, required) bool,
        6: split (bool, required) bool,
        7: replica (int32, required) i32,
    }

    Column {
        1: family (bytes = "vec", required) Vec<u8>,
        2: qualifiers (bytes = "vec", repeated) Vec<Vec<u8>>,
    }
    Scan {
        1: columns (message, repeated) Vec<Column>,
        3: start (bytes = "vec", required) Vec<u8>,
        4: stop (bytes = "vec", required) Vec<u8>,
        8: cache_blocks (bool, required) bool,
        10: max_result_size (uint64, required) u64,
    }
    ScanRequest {
        1: region (message, optional) Option<RegionName>,
        2: scan (message, optional) Option<Scan>,
        3: scanner (uint64, optional) Option<u64>,
        4: rows (uint32, required) u32,
        5: close (bool, required) bool,
        6: sequence (uint64, optional) Option<u64>,
    }
    ScanResponse {
        1: cells_per_row (uint32, repeated, packed = "false") Vec<u32>,
        2: scanner (uint64, optional) Option<u64>,
        3: more (bool, optional) Option<bool>,
        8: more_in_region (bool, optional) Option<bool>,
    }
    Get {
        1: row (bytes = "vec", required) Vec<u8>,
        2: columns (message, repeated) Vec<Column>,
    }
    GetRequest {
        1: region (message, required) RegionName,
        2: get (message, required) Get,
    }

    MultiRequest { 1: regions (message, repeated) Vec<RegionActions> }
    RegionActions {
        1: region (message, required) RegionName,
        3: actions (message, repeated) Vec<Action>,
    }
    Action {
        1: index (uint32, required) u32,
        2: mutation (message, required) Mutation,
    }
    Mutation {
        2: kind (uint32, required) u32,
        6: durability (uint32, required) u32,
        8: cell_count (int32, required) i32,
    }
    MultiGet { 1: regions (message, repeated) Vec<RegionGets> }
    RegionGets {
        1: region (message, required) RegionName,
        3: actions (message, repeated) Vec<GetAction>,
    }
    GetAction {
        1: index (uint32, required) u32,
        3: get (message, required) Get,
    }
    RowSize { 2: cells (uint32, required) u32 }
    MultiResponse { 1: regions (message, repeated) Vec<RegionResults> }
    RegionResults {
        1: results (message, repeated) Vec<ActionResult>,
        2: exception (message, optional) Option<Exception>,
    }
    ActionResult {
        1: index (uint32, required) u32,
        2: row (message, optional) Option<RowSize>,
        3: exception (message, optional) Option<Exception>,
    }

    PrepareLoad {
        1: table (message, required) TableName,
        2: region (message, required) RegionName,
    }
    LoadToken { 1: token (string, required) String }
    Load {
        1: region (message, required) RegionName,
        2: files (message, repeated) Vec<FamilyFile>,
        3: assign_sequence (bool, required) bool,
        4: delegation (message, optional) Option<DelegationToken>,
        5: token (string, required) String,
    }
    DelegationToken {
        1: identifier (bytes = "vec", required) Vec<u8>,
        2: password (bytes = "vec", required) Vec<u8>,
        3: kind (string, required) String,
        4: service (string, required) String,
    }
    FamilyFile {
        1: family (bytes = "vec", required) Vec<u8>,
        2: url (string, required) String,
    }
    Loaded { 1: loaded (bool, required) bool }
    CleanUpLoad {
        1: token (string, required) String,
        2: region (message, required) RegionName,
    }
    FileInfo { 1: facts (message, repeated) Vec<Pair> }
    FileTrailer {
        1: info_offset (uint64, required) u64,
        2: index_offset (uint64, required) u64,
        3: index_bytes (uint64, required) u64,
        4: uncompressed_bytes (uint64, required) u64,
        5: data_blocks (uint32, required) u32,
        6: meta_blocks (uint32, required) u32,
        7: cells (uint64, required) u64,
        8: index_levels (uint32, required) u32,
        9: first_data_block (uint64, required) u64,
        10: last_data_block (uint64, required) u64,
        11: comparator (string, required) String,
        12: codec (uint32, required) u32,
    }

    MetaLocations { 1: locations (message, repeated) Vec<RegionLocation> }
    RegionLocation {
        1: region (message, required) RegionInfo,
        2: server (message, optional) Option<ServerName>,
    }
    Servers { 1: servers (message, repeated) Vec<ServerName> }
    TableState { 1: state (uint32, required) u32 }

    TableNames { 1: tables (message, repeated) Vec<TableName> }
    TableSchemas { 1: schemas (message, repeated) Vec<TableSchema> }
    TableSchema {
        1: table (message, required) TableName,
        2: attributes (message, repeated) Vec<Pair>,
        3: families (message, repeated) Vec<FamilySchema>,
        4: configuration (message, repeated) Vec<Pair>,
    }
    FamilySchema {
        1: name (bytes = "vec", required) Vec<u8>,
        2: attributes (message, repeated) Vec<Pair>,
        3: configuration (message, repeated) Vec<Pair>,
    }
    CreateTable {
        1: schema (message, required) TableSchema,
        2: splits (bytes = "vec", repeated) Vec<Vec<u8>>,
    }
    Permissions { 2: asked (message, repeated) Vec<Permission> }
    Permission {
        1: scope (uint32, required) u32,
        4: on_table (message, required) TablePermission,
    }
    TablePermission {
        1: table (message, required) TableName,
        2: family (bytes = "vec", required) Vec<u8>,
        3: qualifier (bytes = "vec", optional) Option<Vec<u8>>,
        4: action (uint32, required) u32,
    }
    Verdicts { 1: granted (bool, repeated, packed = "false") Vec<bool> }
    CreateNamespace { 1: namespace (message, required) Namespace }
    Namespace { 1: name (string, required) String }
    Procedure { 1: id (uint64, required) u64 }
    ProcedureResult {
        1: state (uint32, required) u32,
        5: failure (message, optional) Option<ProcedureFailure>,
    }
    ProcedureFailure { 2: exception (message, required) Exception }
}

impl RegionName {
    pub(super) fn new(name: &[u8]) -> Self {
        RegionName { kind: 1, name: name.to_vec() }
    }
}

impl ServerName {
    pub(super) fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }
}

impl From<&crate::edit::TableName> for TableName {
    fn from(table: &crate::edit::TableName) -> Self {
        TableName { namespace: table.namespace.clone(), name: table.name.clone() }
    }
}
