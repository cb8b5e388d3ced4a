//! An S3-compatible store for the chunks of recordings. It sees only sealed bytes.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::{
    ClientConfigKey, ObjectStore, ObjectStoreExt, RetryConfig,
    aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey},
    path::Path,
};
use url::Url;

use crate::error::{Error, Result};

/// A shell waits for its chunk, so a store that fails is soon given up on.
const RETRY_TIMEOUT: Duration = Duration::from_secs(3);

/// One folder of one bucket.
pub(crate) struct Bucket {
    client: AmazonS3,
    folder: Path,
}

/// The client would otherwise fail at the first shell, and say only "builder error".
fn has_forbidden_endpoint(builder: &AmazonS3Builder) -> bool {
    let is_plain = builder.get_config_value(&AmazonS3ConfigKey::Endpoint).is_some_and(|url| url.starts_with("http://"));
    let allows_plain = builder.get_config_value(&AmazonS3ConfigKey::Client(ClientConfigKey::AllowHttp));
    is_plain && allows_plain.is_none_or(|value| value == "false")
}

impl Bucket {
    /// The folder at `s3://BUCKET/PREFIX`.
    pub(super) fn at(url: &Url) -> Result<Self> {
        let unusable =
            |why: &dyn std::fmt::Display| Error::Unusable(format!("the store for recordings cannot be used: {why}"));
        let ("s3", Some(name), "") = (url.scheme(), url.host_str(), url.username()) else {
            return Err(unusable(&"write it like s3://BUCKET/PREFIX, and give its address in AWS_ENDPOINT"));
        };
        let retries = RetryConfig { retry_timeout: RETRY_TIMEOUT, ..RetryConfig::default() };
        let builder = AmazonS3Builder::from_env().with_bucket_name(name).with_retry(retries);
        if has_forbidden_endpoint(&builder) {
            return Err(unusable(&"its address is http://, which takes AWS_ALLOW_HTTP=true"));
        }
        let client = builder.build();
        let folder = Path::from_url_path(url.path()).map_err(|why| unusable(&why))?;
        Ok(Self { client: client.map_err(|why| unusable(&why))?, folder })
    }

    pub(super) async fn put(&self, recording: &str, number: i64, sealed: Vec<u8>) -> Result<()> {
        self.client.put(&self.path(recording, number), sealed.into()).await?;
        Ok(())
    }

    pub(super) async fn get(&self, recording: &str, number: i64) -> Result<Option<Vec<u8>>> {
        match self.client.get(&self.path(recording, number)).await {
            Ok(object) => Ok(Some(object.bytes().await?.into())),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Deletes the chunks up to and including this number, whether or not they exist.
    pub(super) async fn delete(&self, recording: &str, last: i64) -> Result<()> {
        let paths: Vec<_> = (0..=last).map(|number| Ok(self.path(recording, number))).collect();
        self.client.delete_stream(stream::iter(paths).boxed()).try_collect::<Vec<Path>>().await?;
        Ok(())
    }

    fn path(&self, recording: &str, number: i64) -> Path {
        self.folder.clone().join(recording).join(format!("{number:08}"))
    }
}
