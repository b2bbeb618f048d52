use super::*;
use crate::graphql::testing::{album, fragment_chain, operation, path};

fn pruned(text: &str, parent: &[String], wanted: &[&str]) -> String {
    let operation = operation(text);
    let wanted: Vec<_> = wanted.iter().map(|dotted| path(dotted)).collect();
    Rewrite::new(&operation).pruned(parent, &wanted, &MutationFields::new(&operation, None)).text()
}

#[test]
fn adds_a_field_only_where_it_is_not_certain() {
    for (text, sent, key, is_added) in [
        ("{ node { id } }", "{node{id __typename}}", "__typename", true),
        ("{ node { t: __typename } }", "{node{t:__typename}}", "t", false),
        (
            "{ node { ...F } } fragment F on Node { __typename }",
            "{node{...F}}fragment F on Node{__typename}",
            "__typename",
            false,
        ),
        (
            "{ node { ... on User { __typename } } }",
            "{node{...on User{__typename}querygate_typename:__typename}}",
            "querygate_typename",
            true,
        ),
        (
            "{ node @skip(if: true) { t: __typename } node { id } }",
            "{node@skip(if:true){t:__typename __typename}node{id __typename}}",
            "__typename",
            true,
        ),
    ] {
        let mut rewrite = Rewrite::new(&operation(text));
        assert_eq!(rewrite.require(&path("node"), &["__typename"], Some(&album())), [key], "{text}");
        assert_eq!(rewrite.text().trim_start_matches("query"), sent);
        assert_eq!(rewrite.added() == [path(&format!("node.{key}"))], is_added, "{text}");
    }
}

#[test]
fn an_addition_inside_a_fragment_leaves_its_other_uses_alone() {
    let text = "query Q { a { ...F } b { ...F } } fragment F on T { list(n: 1.50) { info { x } } }";
    let mut rewrite = Rewrite::new(&operation(text));
    assert_eq!(rewrite.require(&path("a.0.list"), &["info", "y"], None), ["info", "y"]);
    assert_eq!(rewrite.require(&path("a.list"), &["info", "z"], None), ["info", "z"]);
    assert_eq!(
        rewrite.text(),
        "query Q{a{...F_2_2}b{...F}}fragment F on T{list(n:1.50){info{x}}}\
         fragment F_2_2 on T{list(n:1.50){info{x y z}}}"
    );
    assert_eq!(rewrite.written.text(), operation(text).text);
}

#[test]
fn pruning_drops_the_variables_and_fragments_that_it_leaves_unused() {
    let text = "query Q($id: ID, $n: Int) { other user(id: $id) { id ...F friend { id bio } } }
        fragment F on User { photos(first: $n) { url } }";
    assert_eq!(pruned(text, &path("user"), &["friend.bio"]), "query Q($id:ID){other user(id:$id){friend{bio}}}");
    assert_eq!(pruned(text, &[], &["user.friend.bio", "user.friend"]), "query Q($id:ID){user(id:$id){friend{id bio}}}");
}

#[test]
fn pruning_keeps_mutations_and_what_the_route_needs() {
    let text = "mutation M { a(n: 1) { id } b(n: 2) { id errors { text } more } }";
    assert_eq!(pruned(text, &[], &["b.id"]), "mutation M{a(n:1){__typename@skip(if:true)}b(n:2){id}}");

    let mut rewrite = Rewrite::new(&operation(text));
    rewrite.keep(&path("b.errors"));
    rewrite.require(&path("b"), &["__typename"], None);
    let pruned = rewrite.pruned(&path("b"), &[path("id")], &MutationFields::default());
    assert_eq!(pruned.text(), "mutation M{a(n:1){id}b(n:2){id errors{text}__typename}}");
    assert_eq!(pruned.written.text(), "mutation M{a(n:1){id}b(n:2){id errors{text}}}");
}

#[test]
fn fragments_are_never_written_out() {
    let text = fragment_chain(40, "bio NEXT NEXT");
    assert!(pruned(&text, &path("user"), &["id"]).len() < text.len() * 2);
}
