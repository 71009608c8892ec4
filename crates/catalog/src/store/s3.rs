//! Buckets, set up by the usual `AWS_*` variables.

use std::{sync::Arc, time::Duration};

use object_store::{
    BackoffConfig, ClientConfigKey, ObjectStore, RetryConfig,
    aws::{AmazonS3Builder, AmazonS3ConfigKey as Key},
    path::Path,
};

use crate::CatalogError;

/// Set to `true`, it lets a process with no keys ask the machine's metadata service for some.
const INSTANCE_CREDENTIALS: &str = "HEADCOUNT_INSTANCE_CREDENTIALS";

/// The bucket that an `s3://bucket/path` URL names, and the path within it.
pub fn open_s3(url: &str) -> Result<(Arc<dyn ObjectStore>, Path), CatalogError> {
    let unusable = |reason: String| CatalogError::Unusable { location: url.into(), reason };
    let rest = url.strip_prefix("s3://");
    let rest = rest.ok_or_else(|| unusable("only folders and s3:// URLs are supported".into()))?;
    let (bucket, path) = rest.split_once('/').unwrap_or((rest, ""));
    let path = Path::parse(path).map_err(|error| unusable(error.to_string()))?;

    let builder = AmazonS3Builder::from_env().with_bucket_name(bucket);
    let opted_in = std::env::var(INSTANCE_CREDENTIALS).is_ok_and(|value| value == "true");
    if !opted_in && would_ask_the_instance(&builder) {
        return Err(unusable(format!(
            "no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or \
             {INSTANCE_CREDENTIALS}=true to use this machine's role"
        )));
    }
    // Whoever writes an http:// endpoint has chosen plain text.
    let plain_text = [Key::S3Endpoint, Key::Endpoint]
        .iter()
        .find_map(|key| builder.get_config_value(key))
        .is_some_and(|endpoint| endpoint.starts_with("http://"));
    let builder =
        builder.with_config(Key::Client(ClientConfigKey::AllowHttp), plain_text.to_string());
    // The default keeps trying for three minutes, which would make an outage look like a hang.
    let backoff = BackoffConfig { max_backoff: Duration::from_secs(1), ..Default::default() };
    let retry = RetryConfig { backoff, max_retries: 5, retry_timeout: Duration::from_secs(10) };
    let bucket = builder.with_retry(retry).build().map_err(|error| unusable(error.to_string()))?;
    Ok((Arc::new(bucket), path))
}

fn would_ask_the_instance(builder: &AmazonS3Builder) -> bool {
    let sources: [&[Key]; 4] = [
        &[Key::AccessKeyId],
        &[Key::WebIdentityTokenFile, Key::RoleArn],
        &[Key::ContainerCredentialsRelativeUri],
        &[Key::ContainerCredentialsFullUri, Key::ContainerAuthorizationTokenFile],
    ];
    let unsigned = builder.get_config_value(&Key::SkipSignature).is_some_and(|skip| skip == "true");
    let is_set = |key| builder.get_config_value(key).is_some();
    !unsigned && !sources.iter().any(|keys| keys.iter().all(is_set))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_source_of_credentials_keeps_the_instance_out_of_it() {
        let with = |key| AmazonS3Builder::new().with_config(key, "true");
        assert!(would_ask_the_instance(&AmazonS3Builder::new()));
        assert!(would_ask_the_instance(&with(Key::Endpoint)));
        assert!(would_ask_the_instance(&with(Key::RoleArn)));
        assert!(!would_ask_the_instance(&with(Key::AccessKeyId)));
        assert!(!would_ask_the_instance(&with(Key::SkipSignature)));
    }
}
