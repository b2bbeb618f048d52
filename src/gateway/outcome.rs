//! How a call that was served ended. Settlement, the cache and the record all read this one value.

use crate::message::{Headers, Response};
use crate::problem::Problem;

#[derive(Clone, Debug)]
pub(super) struct CallOutcome {
    pub reply: Result<Response, Problem>,
    /// Whether the upstream failed or reported errors. A reply can have errors and still be a 2xx.
    pub had_errors: bool,
    /// What the reply really cost, if a budget needs to know.
    pub actual_cost: Option<u64>,
    /// The cursor or offset of the next page, on a route with `paginate`.
    pub next_page: Option<Box<str>>,
    pub logged_in: bool,
    /// Whether the reply has a cookie or another header of the upstream's, which may be for this one call alone.
    pub is_personal: bool,
    pub from_cache: bool,
}

impl CallOutcome {
    pub fn new(reply: Result<Response, Problem>) -> Self {
        Self {
            had_errors: reply.is_err(),
            reply,
            actual_cost: None,
            next_page: None,
            logged_in: false,
            is_personal: false,
            from_cache: false,
        }
    }

    pub fn status(&self) -> u16 {
        self.reply.as_ref().map_or_else(|problem| problem.status, |response| response.status)
    }

    /// The response, if it is a success with no error in it.
    pub fn good_response(&mut self) -> Option<&mut Response> {
        self.reply.as_mut().ok().filter(|response| response.status < 300 && !self.had_errors)
    }

    pub fn headers_mut(&mut self) -> &mut Headers {
        match &mut self.reply {
            Ok(response) => &mut response.headers,
            Err(problem) => &mut problem.headers,
        }
    }

    /// The length of the body. For a problem, this counts the parts that come from the upstream.
    pub fn body_length(&self) -> usize {
        match &self.reply {
            Ok(response) => response.body.len(),
            Err(problem) => {
                let parts = problem.errors.iter().flat_map(|error| error.values()).chain(&problem.data);
                problem.detail.len() + parts.map(|json| json.get().len()).sum::<usize>()
            }
        }
    }
}
