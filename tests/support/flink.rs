//! Real Flink, in one JVM that stays warm from job to job.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};

pub struct Answer {
    pub types: Vec<String>,
    /// Each value as Java prints it.
    pub rows: Vec<Vec<Option<Vec<u8>>>>,
}

pub struct Flink {
    pub child: Child,
    replies: Lines<BufReader<ChildStdout>>,
}

impl Flink {
    pub fn start() -> Flink {
        Flink::with_jvm_options(&[])
    }

    pub fn with_jvm_options(options: &[&str]) -> Flink {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/stack"));
        command.args(["java", "flink", "-XX:+UseParallelGC", "-Xmx4g"]).args(options).arg("FlinkJobs");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Flink { replies: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    /// Returns what follows the `expected` word of the reply.
    fn ask(&mut self, command: &str, expected: &str) -> String {
        writeln!(self.child.stdin.as_mut().unwrap(), "{command}").unwrap();
        let reply = self.replies.next().unwrap().unwrap();
        reply.strip_prefix(expected).unwrap_or_else(|| panic!("{reply}")).trim().to_owned()
    }

    /// Returns once Flink has accepted the job.
    pub fn submit(&mut self, statements: &[String]) {
        let encoded: Vec<_> = statements.iter().map(|statement| BASE64_STANDARD.encode(statement)).collect();
        self.ask(&format!("SUBMIT\t{}", encoded.join("\t")), "STARTED");
    }

    /// Does to the last job what `flink stop` does. Returns its savepoint.
    pub fn stop(&mut self, savepoints: &Path) -> String {
        self.ask(&format!("STOP\tfile://{}", savepoints.display()), "STOPPED")
    }

    /// Runs a SELECT from `t`, which has these rows of JSON. An error is Flink's own.
    pub fn query(&mut self, zone: &str, row_type: &str, select: &str, rows: &[String]) -> Result<Answer, String> {
        writeln!(self.child.stdin.as_mut().unwrap(), "QUERY\t{zone}\t{row_type}\t{select}\t{}", rows.join("\t"))
            .unwrap();
        let mut lines = Vec::new();
        for line in self.replies.by_ref().map(Result::unwrap).take_while(|line| line != "DONE") {
            if line.starts_with("FAILED ") {
                return Err(line);
            }
            lines.push(line);
        }
        let value = |field| (field != "NULL.").then(|| BASE64_STANDARD.decode(field).unwrap());
        Ok(Answer {
            types: lines[0].split('\t').map(str::to_owned).collect(),
            rows: lines[1..].iter().map(|line| line.split('\t').map(value).collect()).collect(),
        })
    }

    /// Returns the job's seconds and CPU seconds.
    pub fn run(&mut self, statements: &[String]) -> (f64, f64) {
        self.submit(statements);
        let reply = self.ask("AWAIT", "DONE");
        let (seconds, cpu) = reply.split_once(' ').unwrap();
        (seconds.parse().unwrap(), cpu.parse().unwrap())
    }
}

impl Drop for Flink {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A job in `tests/data/flink`, with these values for its `${NAME}` placeholders.
pub fn job_file(name: &str, values: &[(&str, &str)]) -> String {
    let script =
        std::fs::read_to_string(format!("{}/tests/data/flink/{name}.sql", env!("CARGO_MANIFEST_DIR"))).unwrap();
    values.iter().fold(script, |script, (name, value)| script.replace(&format!("${{{name}}}"), value))
}
