//! Runs each command that the demo tells its user to try.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::support::process::{Process, command};
use crate::support::{Setup, free_port};

/// What each command must print, in the order of the tour.
const EXPECTED: [&[&str]; 11] = [
    &["200 OK", "Ann Example"],
    &[r#"rel="next""#, r#"{"items":[{"title":"Harbour at sunset","publisher":{"fullName":"Ann Example"}},"#],
    &["201 Created", "location: /users/6", "idempotent-replayed: true"],
    &["INSUFFICIENT_SCOPE"],
    &[r#""name":"sample-free""#, r#""limit":10000,"remaining":9999"#],
    &["200\n200\n200\n429\n"],
    &[r#""token":""#],
    &["401\n401\n401\n401\n401\n429\n"],
    &["COST_TOO_HIGH", "3400"],
    &["200 cost 340\n429"],
    &["account,quota,route,start,end,plan,included,used,overage"],
];

#[tokio::test]
#[ignore = "needs curl: run tests/run"]
async fn the_tour_does_what_it_says() {
    let setup = Setup::bare();
    let port = free_port().to_string();
    let mut demo = Process(command(&setup, &["demo", "--port", &port]).stdout(Stdio::piped()).spawn().unwrap());
    let mut tour = BufReader::new(demo.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    for expected in EXPECTED {
        let line = tour.find(|line| line.contains("curl ")).unwrap();
        let output = Command::new("sh").args(["-c", &line]).env("no_proxy", "*").output().unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        assert!(expected.iter().all(|part| printed.contains(part)), "{line}\n{printed}");
    }
    demo.signal("INT");
    assert!(demo.exit().await.success());
    assert_eq!(tour.find(|line| line.contains("curl ")), None);
}
