//! What `check` says of the database.

use querygate::db::Db;

use super::{offline, succeed, warnings};

pub async fn check_warns_of_a_missing_plan_and_sets_up_no_database(database: &str) {
    let yaml = |plans: &str| format!("database: '{database}'\nplans: {plans}");
    let setup = offline().yaml(&yaml("{ free: {}, pro: {} }"));
    assert_eq!(warnings(&setup).await, [""; 0]);
    assert!(Db::inspect_plans(database).await.is_err(), "there are no tables yet");

    for (account, plan) in [("ann", "pro"), ("bob", "pro"), ("cy", "free")] {
        succeed(&setup, &format!("accounts create {account} --plan {plan}")).await;
    }
    assert_eq!(warnings(&setup).await, [""; 0]);
    let warnings = warnings(&setup.yaml(&yaml("{ free: {} }"))).await;
    let expected = "the plan `pro` is missing, but accounts in the database are on it (2)";
    assert!(matches!(&warnings[..], [one] if one.starts_with(expected)), "{warnings:?}");
}

#[tokio::test]
async fn check_leaves_the_folder_as_it_was() {
    let setup = offline().yaml("database: 'sqlite://a #1.db'\nplans: { free: {} }");
    let files = || std::fs::read_dir(setup.path("config")).unwrap().count();
    assert!(!succeed(&setup, "check").await.contains("database"));
    assert_eq!(files(), 1);

    setup.clone().file("config/a #1.db", "");
    assert!(succeed(&setup, "check").await.contains("Note: the plans of accounts in the database were not checked"));
    assert_eq!(std::fs::read(setup.path("config/a #1.db")).unwrap(), b"");

    succeed(&setup, "accounts create ann --plan free").await;
    let before = files();
    assert!(!succeed(&setup, "check").await.contains("database"));
    assert_eq!(files(), before);
}
