//! What the demo tells its user to try.

use super::{Demo, FREE_KEY, READ_KEY};

fn album_query(photos: u32) -> String {
    let fields =
        "url uploadAt publisher { fullName avatar } comments(first: 10) { content sender { fullName avatar } }";
    format!(r#"{{"query":"{{ photos(first: {photos}) {{ {fields} }} }}"}}"#)
}

pub fn tour(demo: &Demo) -> String {
    let gateway = format!("http://{}", demo.server.address);
    let album = demo.album;
    let folder = demo.folder.path().display();
    let key = format!("-H 'X-API-Key: {FREE_KEY}'");
    let affordable = album_query(10);
    let cost_too_high = album_query(100);
    let dashboard = demo.server.admin_address.map(|address| format!("http://{address}/#token={}", demo.admin_token));
    let dashboard = dashboard.unwrap_or_default();
    format!(
        r#"The gateway is at {gateway}, in front of a GraphQL server at http://{album}/graphql.
Its files are in {folder}; edit them, and it reloads. Ctrl-C stops it.

The dashboard shows your calls live, among some sample traffic:
  {dashboard}

A stored query as a REST route:
  curl -i {gateway}/users/1

A page of a list, with only the fields that you ask for. The Link header leads to the next page:
  curl -i '{gateway}/feed?limit=2&fields=title,publisher.fullName'

A mutation, with an API key. It is sent twice with one Idempotency-Key, so it runs once and its reply is replayed:
  for i in 1 2; do curl -i {key} -H 'Idempotency-Key: sam-1' {gateway}/users -d '{{"fullName":"Sam Sample","email":"sam@example.com"}}'; echo; done

A key with only the scope `read` cannot run a mutation:
  curl -H 'X-API-Key: {READ_KEY}' -X DELETE {gateway}/users/2

A caller sees its own plan, and what is left of each limit:
  curl {key} {gateway}/account

This route allows 3 calls a minute, so the fourth gets a 429:
  for i in 1 2 3 4; do curl -s -o /dev/null -w '%{{http_code}}\n' {gateway}/home; done

A login. After five wrong passwords for one account, this address gets a 429:
  curl {gateway}/login -d '{{"email":"ann@example.com","password":"correct horse"}}'
  for i in 1 2 3 4 5 6; do curl -s -o /dev/null -w '%{{http_code}}\n' {gateway}/login -d '{{"email":"ann@example.com","password":"guess"}}'; done

Raw GraphQL is priced. This query costs 3400, and is refused:
  curl {key} {gateway}/graphql -d '{cost_too_high}'

This one costs 340, so a budget of 2000 a minute lets five through:
  for i in 1 2 3 4 5 6; do curl -s -o /dev/null -w '%{{http_code}} cost %header{{x-query-cost}}\n' {key} {gateway}/graphql -d '{affordable}'; done

The lines of that caller's invoice so far. Calls that were refused or replayed are not in them:
  curl {key} '{gateway}/account/usage?by=period&format=csv'
"#
    )
}
