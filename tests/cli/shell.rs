//! The shell, on a terminal that util-linux's `script` provides.

use std::io::{BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use super::{Desk, ENDLESS};

struct Shell {
    child: Child,
    screen: BufReader<ChildStdout>,
}

impl Shell {
    fn start(desk: &Desk) -> Self {
        // The time limit only turns a hang into a failure.
        let mut child = Command::new("timeout")
            .args(["-sKILL", "60", "script", "-qec"])
            .args(["exec \"$LACUNA\" --table papers=papers.csv", "/dev/null"])
            .env("LACUNA", env!("CARGO_BIN_EXE_lacuna"))
            .envs([("HOME", desk.path("")), ("TERM", "xterm".into())])
            .current_dir(desk.path(""))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let screen = BufReader::new(child.stdout.take().unwrap());
        let mut shell = Self { child, screen };
        shell.press("", "lacuna> ");
        shell
    }

    /// Types `keys`, and reads the screen until it shows `words`.
    #[track_caller]
    fn press(&mut self, keys: &str, words: &str) {
        let keyboard = self.child.stdin.as_mut().unwrap();
        keyboard.write_all(keys.as_bytes()).unwrap();
        let mut seen = Vec::new();
        let shown = (&mut self.screen).bytes().any(|byte| {
            seen.push(byte.unwrap());
            seen.ends_with(words.as_bytes())
        });
        let last = String::from_utf8_lossy(&seen[seen.len().saturating_sub(500)..]);
        assert!(shown, "no {words:?} after {keys:?}, but {last:?}");
    }

    /// As [`press`](Self::press), and waits for the next prompt.
    #[track_caller]
    fn enter(&mut self, keys: &str, words: &str) {
        self.press(keys, words);
        self.press("", "lacuna> ");
    }

    fn leave(mut self) {
        self.press("\x04", "\n");
        assert!(self.child.wait().unwrap().success());
    }
}

#[test]
fn the_shell_completes_helps_remembers_and_survives_errors_and_ctrl_c() {
    let version = Command::new("script").arg("--version").output();
    if !version.is_ok_and(|version| String::from_utf8_lossy(&version.stdout).contains("util-linux"))
    {
        return super::skip("util-linux's script is missing");
    }
    let desk = Desk::new();
    desk.write("papers.csv", "id,citations\n1,6000\n");
    let mut shell = Shell::start(&desk);
    shell.enter(".help mixup\r", "sample_size");
    shell.enter("SELECT nothing;\r", "error: ");
    shell.press(&format!("{ENDLESS};\r"), " 2000 |");
    shell.enter("\x03", "interrupted");
    shell.enter(".format json\r", "\n");
    shell.enter("sel\t cit\t * 7 AS n\rFROM pap\t;\r", "[{\"n\":42000}]");
    shell.leave();

    let mut shell = Shell::start(&desk);
    shell.enter("\x1b[A\r", " 42000");
    shell.leave();
}
