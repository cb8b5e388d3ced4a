//! A tracing span for each root field. The field's operation puts its request ID there as it begins.

use std::sync::Arc;

use async_graphql::{
    ServerResult, Value,
    async_trait::async_trait,
    extensions::{Extension, ExtensionContext, ExtensionFactory, NextResolve, ResolveInfo},
};
use tracing::{Instrument, field::Empty};

pub(super) struct Spans;

impl ExtensionFactory for Spans {
    fn create(&self) -> Arc<dyn Extension> {
        Arc::new(Self)
    }
}

#[async_trait]
impl Extension for Spans {
    async fn resolve(
        &self,
        context: &ExtensionContext<'_>,
        field: ResolveInfo<'_>,
        next: NextResolve<'_>,
    ) -> ServerResult<Option<Value>> {
        if field.path_node.parent.is_some() {
            return next.run(context, field).await;
        }
        next.run(context, field).instrument(tracing::info_span!("request", request_id = Empty)).await
    }
}
