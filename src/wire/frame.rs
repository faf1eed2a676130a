//! The JSON-RPC envelope.

use std::{borrow::Cow, fmt};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{
    tolerant::{Read, members},
    view,
};
use crate::RequestId;

/// Who sent a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    /// The program that talks to codex.
    Client,
    /// `codex app-server`.
    Server,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Client => "client",
            Self::Server => "server",
        })
    }
}

/// One message, with its payload left unparsed.
#[derive(Clone, Debug)]
pub enum Frame<'a> {
    /// A call that wants exactly one response.
    Request {
        /// Chosen by the sender. Each side has its own ids (WIRE-2).
        id: RequestId,
        /// The method's name.
        method: Cow<'a, str>,
        /// JSON `null` if there were none.
        params: &'a RawValue,
    },
    /// A call that wants no response.
    Notification {
        /// The method's name.
        method: Cow<'a, str>,
        /// JSON `null` if there were none.
        params: &'a RawValue,
    },
    /// The answer to a request of the other side.
    Response {
        /// The id of that request.
        id: RequestId,
        /// Its `result` or its `error`.
        outcome: Result<&'a RawValue, RpcError>,
    },
}

/// The `error` of a response.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[error("{message} ({code})")]
#[non_exhaustive]
pub struct RpcError {
    /// 0 if the response had none.
    pub code: i64,
    /// Empty if the response had none.
    pub message: String,
}

impl RpcError {
    /// Codex has no room for the request now; the same request may succeed later.
    pub(crate) const OVERLOADED: i64 = -32001;
    /// The receiver does not handle this method.
    pub(crate) const METHOD_NOT_FOUND: i64 = -32601;
    /// The receiver cannot read the request's params.
    pub(crate) const INVALID_PARAMS: i64 = -32602;

    /// Whether codex has not loaded the request's thread. It has no code of its own for that.
    pub(crate) fn is_thread_not_found(&self) -> bool {
        self.message.starts_with("thread not found")
    }
}

/// Why some bytes are not a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Malformed {
    /// The bytes are not UTF-8.
    #[error("not UTF-8")]
    Encoding,
    /// The text is not one JSON object.
    #[error("not a JSON object")]
    Syntax,
    /// The object is no request, notification or response.
    #[error("neither a request, a notification nor a response")]
    Shape,
}

impl<'a> Frame<'a> {
    /// Reads the envelope. Members that it does not know, such as `jsonrpc`, are passed over.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let json = str::from_utf8(bytes).map_err(|_| Malformed::Encoding)?;
        let (mut id, mut method, mut result, mut error) = (None, None, None, None);
        let mut params = RawValue::NULL;
        members(json, |key, value| match key {
            "id" => id = Some(value),
            // Codex takes `"method": null` in an answer, as some encoders write it.
            "method" => method = <&RawValue>::read(value),
            "params" => params = value,
            "result" => result = Some(value),
            "error" => error = <&RawValue>::read(value),
            _ => {}
        })
        .map_err(|_| Malformed::Syntax)?;

        let id = id.map(|id| RequestId::from_raw(id).ok_or(Malformed::Shape)).transpose()?;
        if let Some(method) = method {
            let method = Cow::read(method).ok_or(Malformed::Shape)?;
            return Ok(match id {
                Some(id) => Self::Request { id, method, params },
                None => Self::Notification { method, params },
            });
        }
        let outcome = match error {
            Some(error) => {
                let error = view::Error::of(error);
                let message = error.message.unwrap_or_default().into_owned();
                Err(RpcError { code: error.code.unwrap_or(0), message })
            }
            None => Ok(result.ok_or(Malformed::Shape)?),
        };
        Ok(Self::Response { id: id.ok_or(Malformed::Shape)?, outcome })
    }

    /// The method of a request or a notification.
    pub fn method(&self) -> Option<&str> {
        match self {
            Self::Request { method, .. } | Self::Notification { method, .. } => Some(method),
            Self::Response { .. } => None,
        }
    }

    /// The codex version that an `initialize` result names.
    ///
    /// `userAgent` starts `<client name>/<version> (`, and the client's name can hold anything, a
    /// slash or a version of its own too.
    pub fn codex_version(&self) -> Option<String> {
        let Self::Response { outcome: Ok(result), .. } = self else { return None };
        let agent = view::Initialized::of(result).user_agent?;
        let versions = || {
            agent.match_indices('/').filter_map(|(slash, _)| {
                let rest = &agent[slash + 1..];
                let (word, after) = rest.split_once(' ').unwrap_or((rest, ""));
                let numbers = word.split(['-', '+']).next()?.split('.');
                let numbers = numbers.map(|n| n.parse::<u32>().ok()).collect::<Option<Vec<_>>>()?;
                (numbers.len() == 3 && !word.contains('/')).then_some((word, after))
            })
        };
        let before_platform = versions().find(|(_, after)| after.starts_with('('));
        before_platform.or_else(|| versions().next()).map(|(version, _)| version.to_owned())
    }
}
