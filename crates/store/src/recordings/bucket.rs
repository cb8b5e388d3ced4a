//! An S3-compatible store for the chunks of recordings. It sees only sealed bytes.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::{
    ObjectStore, ObjectStoreExt, RetryConfig,
    aws::{AmazonS3, AmazonS3Builder},
    path::Path,
};
use url::Url;

use crate::{
    error::{Error, Result},
    store::Store,
};

/// A shell waits for its chunk, so a store that fails is soon given up on.
const RETRY_TIMEOUT: Duration = Duration::from_secs(3);

/// One folder of one bucket.
pub(crate) struct Bucket {
    client: AmazonS3,
    folder: Path,
}

impl Store {
    /// Keeps the events of new recordings under `s3://BUCKET/PREFIX`, and looks there for those that the database lacks.
    /// The address and the credentials come from the usual `AWS_` variables.
    pub fn keep_recordings_in(&mut self, url: &Url) -> Result<()> {
        let unusable =
            |why: &dyn std::fmt::Display| Error::Unusable(format!("the store for recordings cannot be used: {why}"));
        let ("s3", Some(name), "") = (url.scheme(), url.host_str(), url.username()) else {
            return Err(unusable(&"write it like s3://BUCKET/PREFIX, and give its address in AWS_ENDPOINT"));
        };
        let retries = RetryConfig { retry_timeout: RETRY_TIMEOUT, ..RetryConfig::default() };
        let client = AmazonS3Builder::from_env().with_bucket_name(name).with_retry(retries).build();
        let folder = Path::from_url_path(url.path()).map_err(|why| unusable(&why))?;
        self.bucket = Some(Bucket { client: client.map_err(|why| unusable(&why))?, folder });
        Ok(())
    }

    /// The bucket, for a recording that is not in the database.
    pub(super) fn bucket_of(&self, recording: &str) -> Result<&Bucket> {
        self.bucket.as_ref().ok_or_else(|| {
            Error::Damaged(format!(
                "the recording {recording} is not all in the database, and --recording-store is not set"
            ))
        })
    }
}

impl Bucket {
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
