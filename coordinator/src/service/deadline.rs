//! The client's deadline. tonic applies it only until a reply begins, not while it streams.

use std::time::Duration;

use tonic::metadata::MetadataMap;

pub(super) fn timeout(metadata: &MetadataMap) -> Option<Duration> {
    let text = metadata.get("grpc-timeout")?.to_str().ok()?;
    let (count, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(count.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_what_a_client_sets() {
        for set in
            [Duration::from_nanos(7), Duration::from_millis(250), Duration::from_secs(900_000)]
        {
            let mut request = tonic::Request::new(());
            assert_eq!(timeout(request.metadata()), None);
            request.set_timeout(set);
            assert_eq!(timeout(request.metadata()), Some(set));
        }
    }
}
