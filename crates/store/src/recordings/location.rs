//! Whether the chunks of recordings are kept in the database or in a bucket.

use url::Url;

use super::bucket::Bucket;
use crate::{
    error::{Error, Result},
    store::Store,
};

impl Store {
    /// Keeps the events of new recordings under `s3://BUCKET/PREFIX`, and looks there for those that the database lacks.
    /// The address and the credentials come from the usual `AWS_` variables.
    pub fn keep_recordings_in(&mut self, url: &Url) -> Result<()> {
        self.bucket = Some(Bucket::at(url)?);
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
