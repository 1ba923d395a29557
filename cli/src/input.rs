//! Standard input, within bounds.

use std::{
    io::{self, BufRead, Read},
    path::Path,
};

use skillway_contract::manifest::{FileError, decode_text};
use skillway_proto::MAX_PAYLOAD_BYTES;
use tokio::sync::mpsc;

/// Reads one byte past the most that any router takes, which is enough for it to refuse the request.
pub fn text() -> Result<String, FileError> {
    let (name, mut bytes) = (Path::new("standard input"), Vec::new());
    let read = io::stdin().take(MAX_PAYLOAD_BYTES as u64 + 1).read_to_end(&mut bytes);
    read.map_err(|error| FileError::new(name, None, error))?;
    decode_text(name, &bytes)
}

pub struct Line {
    pub number: usize,
    /// `None` for a line that was too long to keep.
    pub bytes: Option<Vec<u8>>,
}

/// The lines that are not blank, as they come.
pub fn lines(max_bytes: usize) -> mpsc::Receiver<Line> {
    let (sender, lines) = mpsc::channel(1);
    std::thread::spawn(move || {
        let mut input = io::stdin().lock();
        for number in 1.. {
            let mut line = Vec::new();
            let Ok(1..) = input.by_ref().take(max_bytes as u64).read_until(b'\n', &mut line) else { return };
            let bytes = if line.len() == max_bytes && !line.ends_with(b"\n") {
                let _ = input.skip_until(b'\n');
                None
            } else {
                Some(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii().to_vec())
            };
            if !bytes.as_ref().is_some_and(Vec::is_empty) && sender.blocking_send(Line { number, bytes }).is_err() {
                return;
            }
        }
    });
    lines
}
