//! W3C trace context.

/// The most of `tracestate` that the standard asks a hop to pass on.
pub const MAX_TRACESTATE_BYTES: usize = 512;

/// A parsed `traceparent`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceParent {
    /// The trace; not zero.
    pub trace_id: u128,
    /// The calling span; not zero.
    pub span_id: u64,
    /// Whether the caller records the trace.
    pub sampled: bool,
}

impl TraceParent {
    /// The start of a new trace that nobody records.
    pub fn fresh() -> Self {
        Self { trace_id: fastrand::u128(1..), span_id: fastrand::u64(1..), sampled: false }
    }

    /// Reads a header. The standard has a malformed one ignored, not refused.
    pub fn parse(header: &str) -> Option<Self> {
        let mut fields = header.split('-');
        let mut field = |digits: usize| {
            let text = fields.next().filter(|text| text.len() == digits && !text.starts_with('+'))?;
            u128::from_str_radix(text, 16).ok()
        };
        let (version, trace_id, span_id, flags) = (field(2)?, field(32)?, field(16)? as u64, field(2)?);
        (version != 0xff && trace_id != 0 && span_id != 0).then_some(Self {
            trace_id,
            span_id,
            sampled: flags & 1 == 1,
        })
    }

    /// The header.
    pub fn header(&self) -> String {
        let mut text = *b"00-00000000000000000000000000000000-0000000000000000-00";
        hex::encode_to_slice(self.trace_id.to_be_bytes(), &mut text[3..35]).expect("two digits a byte");
        hex::encode_to_slice(self.span_id.to_be_bytes(), &mut text[36..52]).expect("two digits a byte");
        text[54] += u8::from(self.sampled);
        String::from_utf8(text.into()).expect("ASCII")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_reads_back_and_a_malformed_one_is_ignored() {
        let header = "00-0af7651916cd43dd8448eb211c80319c-00ad6b7169203331-01";
        assert_eq!(TraceParent::parse(header).unwrap().header(), header);
        for broken in ["", "00-abc-def-01", &header.replace("00ad6b7169203331", &"0".repeat(16))] {
            assert_eq!(TraceParent::parse(broken), None);
        }
    }
}
