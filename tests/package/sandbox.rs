//! A root shell whose changes to the machine, and whose processes, end with it.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, ChildStdout, Command, Stdio};

const END: &str = "the script ended with status ";

/// The fresh /run also hides the machine's own systemd.
const OVERLAYS: &str = "
    mount -t tmpfs -o mode=755 tmpfs /run
    for folder in etc usr var; do
        layer=/run/layers/$folder
        mkdir -p $layer/upper $layer/work
        mount -t overlay overlay -o lowerdir=/$folder,upperdir=$layer/upper,workdir=$layer/work /$folder
    done";

pub struct Sandbox {
    shell: Child,
    output: BufReader<ChildStdout>,
}

impl Sandbox {
    pub fn new() -> Sandbox {
        let is_root = std::fs::metadata("/proc/self").unwrap().uid() == 0;
        let mut shell = Command::new(if is_root { "env" } else { "sudo" })
            .args(["unshare", "--mount", "--pid", "--fork", "--mount-proc"])
            .args(["env", "-i", "PATH=/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin", "bash"])
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut sandbox = Sandbox { output: BufReader::new(shell.stdout.take().unwrap()), shell };
        sandbox.run(OVERLAYS);
        sandbox
    }

    /// Returns the exit status, and all that was printed.
    pub fn try_run(&mut self, script: &str) -> (i32, String) {
        let input = self.shell.stdin.as_mut().unwrap();
        writeln!(input, "(set -eo pipefail\n{script}\n) </dev/null 2>&1; echo \"{END}$?\"").unwrap();
        let mut printed = String::new();
        loop {
            let length = self.output.read_line(&mut printed).unwrap();
            assert!(length > 0, "the sandbox has ended. It needs root or sudo, and namespaces.\n{printed}");
            if let Some((printed, status)) = printed.split_once(END) {
                return (status.trim().parse().unwrap(), printed.trim().to_owned());
            }
        }
    }

    #[track_caller]
    pub fn run(&mut self, script: &str) -> String {
        let (status, printed) = self.try_run(script);
        assert_eq!(status, 0, "{script}\n{printed}");
        printed
    }

    pub fn write(&mut self, path: &str, content: &str) {
        self.run(&format!("cat >{path} <<'CONTENT'\n{content}\nCONTENT"));
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // Waiting closes the shell's input. It is the namespace's first process, so the others die with it.
        let _ = self.shell.wait();
    }
}
