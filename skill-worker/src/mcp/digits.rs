//! Carries numbers past the MCP client, whose JSON holds only 64 bits of one.
//!
//! Inside the client such a number is a marked string. On a server's stdin and stdout it is a number again.

use std::sync::LazyLock;

use futures_util::StreamExt;
use skillway_contract::json::Json;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};

use super::connection::MAX_MESSAGE_BYTES;

/// Random, so that no caller's or server's own string passes for a number.
static MARK: LazyLock<String> = LazyLock::new(|| format!("number-{:032x}:", fastrand::u128(..)));

fn each_scalar<'a>(value: &mut Json<'a>, change: &mut impl FnMut(&mut Json<'a>)) {
    match value {
        Json::Array(items) => items.iter_mut().for_each(|item| each_scalar(item, change)),
        Json::Object(members) => members.iter_mut().for_each(|(_, member)| each_scalar(member, change)),
        scalar => change(scalar),
    }
}

/// Marks the numbers whose value the client would change, and returns whether there were any.
pub(super) fn mark(value: &mut Json<'_>) -> bool {
    let significant = |number: &str| {
        let digits: String =
            number.split(['e', 'E']).take(1).flat_map(str::chars).filter(char::is_ascii_digit).collect();
        digits.trim_matches('0').to_owned()
    };
    let mut marked = false;
    each_scalar(value, &mut |scalar| {
        let Json::Number(digits) = &*scalar else { return };
        let (held, is_whole) = (scalar.to_value(), !digits.contains(['.', 'e', 'E']));
        if is_whole && held.is_f64() || significant(digits) != significant(&held.to_string()) {
            (*scalar, marked) = (Json::String(format!("{}{digits}", *MARK).into()), true);
        }
    });
    marked
}

/// JSON text with its marked strings as numbers.
pub(super) fn restore(text: String) -> String {
    let opening = format!("\"{}", *MARK);
    if !text.contains(&opening) {
        return text;
    }
    let mut pieces = text.split(&opening);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |restored, piece| restored + &piece.replacen('"', "", 1))
}

/// A server's message with the numbers marked in the parts that the client keeps as plain JSON.
pub(super) fn mark_message(line: String) -> String {
    fn inside(value: &mut Json<'_>) -> bool {
        let parts: Vec<(&str, &mut Json<'_>)> = match value {
            Json::Array(tools) => tools.iter_mut().map(|tool| ("tools", tool)).collect(),
            Json::Object(members) => members.iter_mut().map(|(key, member)| (&**key, member)).collect(),
            _ => Vec::new(),
        };
        let marked = parts.into_iter().filter_map(|(key, part)| match key {
            "result" | "tools" => inside(part).then_some(()),
            "structuredContent" | "inputSchema" | "outputSchema" => mark(part).then_some(()),
            _ => None,
        });
        marked.count() > 0
    }
    let marked = Json::parse(&line).ok().and_then(|mut message| inside(&mut message).then(|| message.to_string()));
    marked.unwrap_or(line)
}

/// Copies lines through `change` until either end closes, or a line is too long.
pub(super) async fn relay(from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin, change: fn(String) -> String) {
    let mut lines =
        FramedRead::new(from, AnyDelimiterCodec::new_with_max_length(vec![b'\n'], Vec::new(), MAX_MESSAGE_BYTES));
    while let Some(Ok(line)) = lines.next().await {
        let mut line =
            String::from_utf8(line.into()).map_or_else(|error| error.into_bytes(), |line| change(line).into());
        line.push(b'\n');
        if to.write_all(&line).await.is_err() {
            return;
        }
    }
}
