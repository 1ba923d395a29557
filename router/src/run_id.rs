use skillway_transport::unix_ms;

/// A new run id: 32 hexadecimal digits that tell the router, the second and the run.
pub(crate) fn new(router_id: &str) -> String {
    let mut digits = [0; 32];
    digits[..8].copy_from_slice(&router_id.as_bytes()[..8]);
    let run = u128::from(unix_ms() / 1000) << 64 | u128::from(fastrand::u64(..));
    hex::encode_to_slice(&run.to_be_bytes()[4..], &mut digits[8..]).expect("two digits a byte");
    String::from_utf8(digits.into()).expect("ASCII")
}
