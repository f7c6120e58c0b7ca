//! The jobs in `tests/data/flink`, run by real Flink and through `import-flink`.

mod faults;
mod orders;
mod same_bytes;
mod take_over;

use std::process::Command;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use crate::support::flink::{Flink, job_file};
use crate::support::hbase::{self, Table};
use crate::support::kafka::{BROKER, Topic};
use crate::support::sink::Setup;
use crate::support::unique;

/// One JVM serves all these tests. It exits when this process closes its input.
fn flink() -> MutexGuard<'static, Flink> {
    // Jobs this small end before the optimising compiler pays off.
    static FLINK: LazyLock<Mutex<Flink>> =
        LazyLock::new(|| Mutex::new(Flink::with_jvm_options(&["-XX:TieredStopAtLevel=1"])));
    FLINK.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A job file with a consumer group and tables of its own.
struct Job {
    script: String,
    group: String,
    tables: Vec<String>,
}

impl Job {
    /// `more` fills the placeholders that only this file has.
    fn new(file: &str, topic: &Topic, more: &[(&str, &str)]) -> Job {
        let group = unique("flink");
        let usual = [("TOPIC", &*topic.name), ("GROUP", &group), ("BROKER", BROKER), ("ZOOKEEPER", "127.0.0.1:12181")];
        let (mut script, mut tables) = (job_file(file, &[&usual, more].concat()), Vec::new());
        for placeholder in ["${TABLE}", "${SECOND_TABLE}"] {
            if script.contains(placeholder) {
                let table = hbase::create_table("d n t");
                script = script.replace(placeholder, &table);
                tables.push(table);
            }
        }
        Job { script, group, tables }
    }

    fn run_in_flink(&self) {
        flink().run(&statements(&self.script));
    }

    /// The configuration exactly as `import-flink` prints it.
    fn import(&self) -> Setup {
        let mut setup = Setup::new("", "").with_variable("HBASE_SINK_METRICS__LISTEN", "127.0.0.1:0");
        let file = setup.folder.path().join("job.sql");
        std::fs::write(&file, &self.script).unwrap();
        let output = Command::new(env!("CARGO_BIN_EXE_hbase-sink")).arg("import-flink").arg(file).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let printed = String::from_utf8(output.stdout).unwrap();
        setup.group = printed.parse::<toml::Table>().unwrap()["kafka"]["group"].as_str().unwrap().to_owned();
        std::fs::write(setup.path(), printed).unwrap();
        setup
    }

    fn rows(&self) -> Vec<Table> {
        self.tables.iter().map(|table| hbase::scan(table)).collect()
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.tables.iter().for_each(|table| drop(hbase::try_probe(&format!("drop {table}"), |_| {})));
    }
}

/// In the job files, a statement ends with its line, and a statement set comes last.
fn statements(script: &str) -> Vec<String> {
    let (single, set) = script.split_at(script.find("EXECUTE STATEMENT SET").unwrap_or(script.len()));
    single.split(";\n").chain([set]).filter(|text| !text.trim().is_empty()).map(str::to_owned).collect()
}

/// The tables that Flink writes, and those that the sink writes.
fn run_both(file: &str, topic: &Topic, more: &[(&str, &str)]) -> [Vec<Table>; 2] {
    let [theirs, ours] = [(); 2].map(|()| Job::new(file, topic, more));
    theirs.run_in_flink();
    ours.import().run_to_end();
    [theirs.rows(), ours.rows()]
}
