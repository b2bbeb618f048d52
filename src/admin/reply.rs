//! What the admin listener sends back.

use bytes::Bytes;
use serde::Serialize;

use crate::accounts::Rows;
use crate::message::Response;
use crate::problem::Problem;

pub struct AdminReply {
    pub response: Response,
    /// Sent in place of the response's body. An error in it breaks the connection, so a part never looks complete.
    pub stream: Option<Rows>,
}

impl AdminReply {
    pub(super) fn new(status: u16, content_type: &'static str, body: impl Into<Bytes>) -> Self {
        Response { content_type, ..Response::json(status, body) }.into()
    }

    pub(super) fn json(status: u16, body: impl Serialize) -> Self {
        Response::json(status, serde_json::to_vec(&body).expect("keys are strings")).into()
    }

    pub(super) fn no_content() -> Self {
        Response::json(204, Bytes::new()).into()
    }

    pub(super) fn with_header(mut self, name: &'static str, value: impl Into<Bytes>) -> Self {
        self.response.headers.add(name, value);
        self
    }
}

impl From<Response> for AdminReply {
    fn from(response: Response) -> Self {
        Self { response, stream: None }
    }
}

impl From<Problem> for AdminReply {
    fn from(problem: Problem) -> Self {
        problem.into_response(None).into()
    }
}
