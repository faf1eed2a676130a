//! Each request that a client sent, beside what came of it.

use codex_projection::{Frame, Recording, Side};
use serde_json::Value;

use crate::protocol::{Method, exchanges};

pub struct Request {
    pub record: usize,
    pub proc: u32,
    pub connection: u32,
    pub frame: Value,
    pub response: Response,
}

pub enum Response {
    None,
    Result,
    Error { record: usize, code: i64, message: String },
}

impl Request {
    pub fn method(&self) -> Method {
        Method::of_frame(&self.frame)
    }

    pub fn thread(&self) -> Option<&str> {
        self.frame["params"]["threadId"].as_str()
    }

    pub fn is_accepted(&self) -> bool {
        matches!(self.response, Response::Result)
    }
}

pub fn requests(session: &Recording) -> Vec<Request> {
    let mut requests: Vec<Request> = Vec::new();
    for paired in exchanges(&session.records) {
        if paired.is_request_of(Side::Client) {
            requests.push(Request {
                record: paired.at,
                proc: paired.record.proc,
                connection: paired.record.conn,
                frame: paired.record.json().unwrap_or_default(),
                response: Response::None,
            });
        } else if paired.from == Side::Server
            && let Frame::Response { outcome, .. } = paired.frame
            && let Some(open) = paired.request
            && let Ok(index) = requests.binary_search_by_key(&open.at, |request| request.record)
        {
            requests[index].response = match outcome {
                Ok(_) => Response::Result,
                Err(error) => {
                    Response::Error { record: paired.at, code: error.code, message: error.message }
                }
            };
        }
    }
    requests
}
