//! What the tests of this module share.

use std::path::Path;
use std::sync::Arc;

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::{Bounds, CostRule, Library, Operation, Pricing, Query, Refusal, Schema, WatchedFields};

const ALBUM: &str = r#"
    type Query {
        photos(first: Int, last: Int): [Photo!]!
        recent(limit: Int = 7): [Photo]
        user(id: ID, filter: Filter): User
        node(id: ID): Node
        nodes(ids: [ID!]!): [Node] @listSize(slicingArguments: ["ids"])
        search(first: Int): [Result]
        feed(first: Int): Feed
        page(count: Int): Feed @listSize(slicingArguments: "count", assumedSize: 3, sizedFields: ["photos"])
        grid(first: Int): [[Photo]]
        report: Report @cost(weight: "2.5")
        reports(first: Int): [Report]
        root: Query
        find(input: Find, also: [Find]): [Photo] @listSize(slicingArguments: ["input.first", "input.page.size", "input.ids"])
        browse(page: Page = { size: 2 }): [Photo] @listSize(slicingArguments: ["page.size"])
        shelf(first: Int): Shelf @listSize(sizedFields: ["feed { photos }", "feed { total } users", "feeds { photos }"])
        words(first: Int, meta: Json): [String]
        excerpt(limit: Int): String
    }
    type Mutation { login(input: Filter): User }
    input Filter { "Part of a name" name: String = "a" ids: [ID] nested: Filter old: Int @deprecated(reason: "No") }
    input Find { text: String first: Int ids: [ID] page: Page }
    input Page { after: ID size: Int = 20 }
    interface Node { id: ID! related(first: Int): [Node] }
    union Result = User | Photo
    type User implements Node {
        id: ID! fullName: String avatar: String email: String bio: String tags: [String] extra: Json
        friend: User related(first: Int): [Node] photos(first: Int): [Photo]
    }
    type Photo implements Node {
        id: ID! url: String uploadAt: String publisher: User exif: String @cost(weight: 30)
        comments(first: Int): [Comment] related(first: Int): [Node]
    }
    type Comment { content: String sender: User }
    type Feed { total: Int photos: [Photo] authors: [User] top: Photo }
    type Shelf { feed: Feed feeds: [Feed] users: [User] }
    type Report @cost(weight: 50) { id: ID }
"#;

/// A schema that breaks the rules as real ones do: it declares neither its directives nor `Json`.
pub fn album() -> Schema {
    Schema::parse(ALBUM, Path::new("album.graphql")).unwrap()
}

/// The album schema under a rule given as YAML.
pub fn pricing(rule: &str) -> Pricing {
    let (pricing, problems) = Pricing::new(Arc::new(album()), &serde_yaml::from_str::<CostRule>(rule).unwrap());
    assert_eq!(problems, []);
    pricing
}

/// The one stored operation in a text.
pub fn operation(text: &str) -> Arc<Operation> {
    let (library, faults) = Library::load(&[("Q".into(), text.into())]);
    assert_eq!(faults, [], "{text}");
    library.get(library.names().next().unwrap()).unwrap().clone()
}

pub fn compile(pricing: &Pricing, text: &str) -> Result<Query, Refusal> {
    Query::compile(text, None, pricing, &Bounds::default(), &WatchedFields::default())
}

/// A query on `user` through fragments that each hold `body`, where `NEXT` spreads the next one.
pub fn fragment_chain(length: usize, body: &str) -> String {
    let fragment = |n| format!("fragment F{n} on User {{ {} }}", body.replace("NEXT", &format!("...F{}", n + 1)));
    format!(
        "{{ user {{ ...F0 }} }} {} fragment F{length} on User {{ id }}",
        (0..length).map(fragment).collect::<String>()
    )
}

pub fn path(dotted: &str) -> Vec<String> {
    dotted.split('.').map(String::from).collect()
}

/// Runs a property over the same generated cases every time.
pub fn seeded<S: Strategy>(cases: u32, strategy: S, property: impl Fn(S::Value)) {
    let config = Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        property(value);
        Ok(())
    });
    outcome.unwrap();
}
