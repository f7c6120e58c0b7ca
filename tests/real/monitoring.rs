//! The alert rules, the dashboard and the manual, against a real Prometheus that scrapes a working daemon.

use std::collections::BTreeSet;
use std::process::{Child, Command};

use hbase_sink::telemetry::status::State;
use regex::Regex;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::hbase::{self, RPC};
use crate::support::kafka::Topic;
use crate::support::records::{create, plain, record, tombstone};
use crate::support::sink::{Setup, Sink, entry};
use crate::support::{eventually, wait_until};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn read(path: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/{path}")).unwrap()
}

/// The first group of each match.
fn captures(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

struct Prometheus {
    child: Child,
    folder: TempDir,
}

impl Prometheus {
    fn scraping(target: &str) -> Prometheus {
        let folder = TempDir::new().unwrap();
        let settings = serde_json::json!({
            "global": { "scrape_interval": "500ms", "evaluation_interval": "500ms" },
            "rule_files": [format!("{ROOT}/conf/prometheus-alerts.yml")],
            "scrape_configs": [{ "job_name": "hbase-sink", "static_configs": [{ "targets": [target] }] }],
        });
        std::fs::write(folder.path().join("prometheus.yml"), settings.to_string()).unwrap();
        let child = Command::new("prometheus")
            .env("PATH", format!("{}:{ROOT}/.stack/lib/prometheus/usr/bin", std::env::var("PATH").unwrap()))
            .args(["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"])
            .current_dir(&folder)
            .stderr(std::fs::File::create(folder.path().join("log")).unwrap())
            .spawn()
            .expect("Prometheus must be installed: scripts/lint does that");
        let mut prometheus = Prometheus { child, folder };
        wait_until("Prometheus", || {
            assert_eq!(prometheus.child.try_wait().unwrap(), None, "{}", prometheus.log());
            ["Listening on", "Server is ready"].iter().all(|line| prometheus.log().contains(line))
        });
        prometheus
    }

    fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    fn ask(&self, path: &str, query: &str) -> Value {
        let address = captures(r#"Listening on" address=(\S+)"#, &self.log()).pop_first().unwrap();
        let request = ureq::get(format!("http://{address}/api/v1/{path}")).query("query", query);
        let mut reply = request.config().proxy(None).http_status_as_error(false).build().call().unwrap();
        let mut reply: Value = serde_json::from_reader(reply.body_mut().as_reader()).unwrap();
        assert_eq!(reply["status"], "success", "{query}: {reply}");
        reply["data"].take()
    }

    /// Fails if the query is not valid.
    fn series(&self, query: &str) -> Vec<Value> {
        list(&self.ask("query", query)["result"]).cloned().collect()
    }

    /// Returns the labels of the first.
    fn wait_for_series(&self, query: &str) -> Value {
        eventually(&format!("a series from {query}"), || Some(self.series(query).first()?["metric"].clone()))
    }

    /// A misspelt name or label gives no error, and can hide in a query that has other series or should have none.
    fn assert_selectors_match(&self, query: &str) {
        for selector in captures(r"(\b(?:hbase_sink_\w+|up\b)(?:\{[^}]*\})?)", query) {
            self.wait_for_series(&selector);
        }
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A daemon to which everything has happened that brings a metric into being.
fn eventful_daemon() -> Sink {
    let [orders, visits, clicks, letters] = [(); 4].map(|()| Topic::new(1));
    let [plain_table, joined, counts, users] = [(); 4].map(|()| hbase::create_table("d"));
    hbase::put(&users, "7", "d:name", "seven");
    let lookup = format!(
        "format = 'upsert'
         on_error = 'dead_letter'
         dead_letter_topic = '{}'
         columns = {{ 'd:name' = 'u.d.name' }}
         lookup = [{{ as = 'u', table = '{users}', row_key = 'user_id', columns = {{ 'd:name' = 'STRING' }} }}]",
        letters.name
    );
    let window = "format = 'json'
         row_key = ['id', 'window_start']
         columns = { 'd:clicks' = 'COUNT(*)' }
         window = { time = 'TO_TIMESTAMP_LTZ(millis, 3)', size = '1 min', lateness = '1 s', group_by = ['id'] }";
    let entries = [
        entry(&orders.name, &plain_table, "family = 'd'"),
        entry(&visits.name, &joined, &lookup),
        entry(&clicks.name, &counts, window),
    ];
    visits.send(0, &[plain(1, r#""user_id":7"#), record(r#"{"id":2}"#, "?"), plain(3, r#""user_id":8"#), tombstone(3)]);
    clicks.send(0, &[plain(1, r#""millis":1700000000000"#), plain(1, r#""millis":1700000300000"#)]);
    orders.send(0, &[create(1, "")]);
    let setup = Setup::new(RPC, &entries.concat());
    let sink = setup.start();
    orders.wait_for_commit_of_all(&setup.group);

    hbase::probe(&format!("disable {plain_table}"));
    orders.send(0, &[create(2, ""), record("", "?")]);
    wait_until("a retry", || sink.metric("hbase_sink_retries_total", "") > 0.0);
    hbase::probe(&format!("enable {plain_table}"));
    sink.wait_for_state(State::Halted);

    wait_until("a closed window", || !hbase::scan(&counts).is_empty());
    clicks.send(0, &[plain(1, r#""millis":1700000000000"#)]);
    visits.wait_for_commit_of_all(&setup.group);
    sink
}

fn assert_manual_lists_the_metrics(exposition: &str) {
    let real = captures(r"(?m)^# TYPE (\w+)", exposition);
    assert_eq!(captures(r"(?m)^\| `(hbase_sink_\w+)` \|", &read("docs/operations.md")), real);
    assert_eq!(captures(r"(?m)^# HELP (\w+)", exposition), real);
}

fn assert_rules_work(prometheus: &Prometheus) {
    let headings = captures(r"(?m)^## (.+)", &read("docs/runbook.md"));
    let links: Vec<_> = headings
        .iter()
        .map(|heading| format!("docs/runbook.md#{}", heading.to_lowercase().replace(' ', "-")))
        .collect();
    let groups = prometheus.ask("rules", "");
    for rule in list(&groups["groups"]).flat_map(|group| list(&group["rules"])) {
        prometheus.series(text(&rule["query"]));
        prometheus.assert_selectors_match(text(&rule["query"]));
        assert!(links.iter().any(|link| rule["annotations"]["runbook"] == *link), "{} has no runbook", rule["name"]);
    }
    for alert in ["Halted", "DeadLetters", "LateRecords"] {
        prometheus.wait_for_series(&format!("ALERTS{{alertname='HbaseSink{alert}'}}"));
    }
}

fn assert_dashboard_has_data(prometheus: &Prometheus) {
    let dashboard: Value = serde_json::from_str(&read("conf/grafana-dashboard.json")).unwrap();
    let variable = list(&dashboard["templating"]["list"]).find(|variable| variable["name"] == "topic").unwrap();
    let source = captures(r"^label_values\((.+), topic\)$", text(&variable["query"])).pop_first().unwrap();
    assert!(prometheus.wait_for_series(&source)["topic"].is_string());

    for panel in list(&dashboard["panels"]).filter(|panel| panel["type"] != "row") {
        for target in panel["targets"].as_array().unwrap() {
            let query =
                text(&target["expr"]).replace("$topic", text(&variable["allValue"])).replace("$__rate_interval", "1m");
            let labels = prometheus.wait_for_series(&query);
            prometheus.assert_selectors_match(&query);
            for label in captures(r"\{\{(\w+)\}\}", text(&target["legendFormat"])) {
                assert!(labels[&label].is_string(), "{query} has no label {label} for its legend");
            }
        }
    }
}

#[test]
fn the_rules_the_dashboard_and_the_manual_match_the_real_metrics() {
    let sink = eventful_daemon();
    let prometheus = Prometheus::scraping(&sink.address());
    assert_rules_work(&prometheus);
    assert_dashboard_has_data(&prometheus);
    assert_manual_lists_the_metrics(&sink.get("/metrics").1);
}
