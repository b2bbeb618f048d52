//! The document's `info`: what a caller must know before its first call, as this gateway is configured.

use serde_json::{Map, Value, json};

use super::markdown::paragraphs;
use super::{access, headers, limits, listing, self_service};
use crate::config::ConfigPath;
use crate::problem::{Code, Problem};
use crate::snapshot::{Route, Snapshot};

pub(super) fn info(snapshot: &Snapshot) -> Value {
    let docs = &snapshot.config().docs;
    let at = ConfigPath::root().key("docs");
    let public = |text: &Option<String>, at: ConfigPath| {
        text.as_deref().filter(|_| !snapshot.files.is_private(&at)).map(|text| text.trim().to_owned())
    };
    let description = paragraphs([
        public(&docs.description, at.key("description")),
        Some(keys(snapshot)),
        Some(rate_limits(snapshot)),
        Some(errors()),
        paging(snapshot),
        cost(snapshot),
        repeating(snapshot),
    ]);
    let mut info = json!({
        "title": public(&docs.title, at.key("title")).unwrap_or("REST API".into()),
        "version": public(&docs.version, at.key("version")).unwrap_or("1".into()),
        "description": description,
    });
    let mut contact = Map::new();
    for (key, text) in [("name", &docs.contact.name), ("email", &docs.contact.email), ("url", &docs.contact.url)] {
        contact.extend(public(text, at.key("contact").key(key)).map(|text| (key.to_owned(), text.into())));
    }
    if !contact.is_empty() {
        info["contact"] = contact.into();
    }
    info
}

fn has_route(snapshot: &Snapshot, is_wanted: impl Fn(&Route) -> bool) -> bool {
    listing::endpoints(snapshot).any(|endpoint| endpoint.route().is_some_and(&is_wanted))
}

fn keys(snapshot: &Snapshot) -> String {
    let header = &snapshot.config().auth.key_header;
    let mut text = String::from("## Keys\n\n");
    if header.is_concealed() {
        text += "Send your API key with each call, in the header that you were told of.";
    } else {
        text += &format!("Send your API key with each call, in this header:\n\n```\n{}: YOUR_KEY\n```", header.written);
    }
    text += "\n\nThe key identifies your account and its plan. A missing or wrong key gets 401.";
    if snapshot.callers.tokens.is_some() {
        text += " In place of a key, you may send a token as `Authorization: Bearer YOUR_TOKEN`.";
    }
    if listing::endpoints(snapshot).any(|endpoint| access::serves_anonymous(snapshot, endpoint)) {
        text += " Public routes need no key. Without one, their limits count by your IP address.";
    }
    text += "\n\nA key may be limited to scopes. `read` allows the routes that read data, and `write` those that change it.";
    if let Some(service) = self_service::published(snapshot) {
        text += &format!(" `GET {}` shows your plan, and what is left of each limit.", service.path);
    }
    text
}

fn rate_limits(snapshot: &Snapshot) -> String {
    let rules = "## Limits\n\nEach route lists its limits for each plan. A call must pass all of its plan's limits. \
        A limit on calls of a day or longer is a quota: a 304, a 5xx or a replayed reply does not use it up. \
        After a 429 or a 503, wait for as many seconds as `Retry-After` says.";
    let names: Vec<_> = headers::of_limits(snapshot.config()).map(|(name, ..)| format!("`{name}`")).collect();
    let headers =
        (!names.is_empty()).then(|| format!("These headers of a reply say what is left: {}.", names.join(", ")));
    paragraphs([Some(rules.to_owned()), limits::table_of_plans(snapshot), headers])
}

fn errors() -> String {
    let example = super::errors::as_problem(Problem::new(Code::NotFound, "nothing was found"));
    format!(
        "## Errors\n\nA route that fails answers with a status of 400 or more, and an `application/problem+json` body:\n\n\
         ```json\n{example:#}\n```\n\n\
         Let your program decide by `code`, since `detail` is for people and may change. \
         Quote `request_id` when you ask for help. Each route lists its own errors."
    )
}

fn paging(snapshot: &Snapshot) -> Option<String> {
    let is_paged = |endpoint| listing::settings(snapshot, endpoint).is_some_and(|route| route.paginate);
    let text = "## Paging\n\nA route that returns pages answers with `items` and `next`. For the next page, repeat the \
        call with `next` in the parameter that the route names, or on a `GET` follow the `Link` header. \
        On the last page, `next` is null.";
    listing::endpoints(snapshot).any(is_paged).then(|| text.to_owned())
}

fn cost(snapshot: &Snapshot) -> Option<String> {
    if !listing::endpoints(snapshot).any(|endpoint| endpoint.may_be_priced(&snapshot.limits)) {
        return None;
    }
    let rule = &snapshot.config().cost;
    let mut text = String::from("## Cost\n\nA call costs points for the values that it can return. ");
    if !snapshot.files.is_private(&ConfigPath::root().key("cost")) {
        text += &format!("Each value counts {}", rule.leaf);
        if rule.object > 0 {
            text += &format!(", and each object {} more", rule.object);
        }
        text += if rule.fields.is_empty() { ". " } else { ", though some fields have a price of their own. " };
    }
    text += "A list multiplies the cost of one item by the number of items that you ask for.\n\n\
        A limit that counts cost points is charged that estimate, which `X-Query-Cost` shows. The charge is then \
        corrected to what the reply holds, which `X-Query-Cost-Actual` shows. A call that costs more than a whole \
        limit can never pass, so it gets 400 `COST_TOO_HIGH`: ask for fewer items.";
    Some(text)
}

fn repeating(snapshot: &Snapshot) -> Option<String> {
    let text = "## Repeating a call\n\nSome routes that change data take an `Idempotency-Key` header. Send a new random \
        value with each call, and the same value when you repeat it. The call then runs only once.";
    has_route(snapshot, |route| route.idempotency.is_some()).then(|| text.to_owned())
}
