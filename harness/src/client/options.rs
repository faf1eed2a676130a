//! What a client can be told before it connects.

use std::{sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use serde_json::Value;

type Refresh = Arc<dyn Fn(Value) -> BoxFuture<'static, Option<Value>> + Send + Sync>;

/// For [`Client::connect_with`](super::Client::connect_with).
#[derive(Clone, Default)]
pub struct Options {
    pub(super) client_info: Option<(String, String)>,
    pub(super) timeout: Option<Duration>,
    pub(super) refresh: Option<Refresh>,
}

impl Options {
    /// The name and version in `clientInfo`. By default they are this package's.
    pub fn client_info(self, name: &str, version: &str) -> Self {
        Self { client_info: Some((name.into(), version.into())), ..self }
    }

    /// How long a connection or a response may take, and how long a turn may be silent while no
    /// approval waits. By default there is no limit.
    pub fn timeout(self, limit: Duration) -> Self {
        Self { timeout: Some(limit), ..self }
    }

    /// Answers `account/chatgptAuthTokens/refresh`. `hook` takes the params, and gives the result:
    /// `{"accessToken", "chatgptAccountId"}`. With no result, or no hook, the request is refused.
    pub fn on_token_refresh<F>(self, hook: impl Fn(Value) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Option<Value>> + Send + 'static,
    {
        Self { refresh: Some(Arc::new(move |params| hook(params).boxed())), ..self }
    }
}
