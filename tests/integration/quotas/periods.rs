//! A count depends on the limit's name and on the period that applies to the caller.

use super::{admitted, limited, setup};

#[tokio::test]
async fn reordering_plans_or_changing_another_rate_refills_nothing() {
    let (_upstream, setup) = setup(&limited("quota: { rate: unlimited, plans: { free: 4/month, pro: 6/day } }")).await;
    let mut gateway = setup.start().await;
    assert_eq!((admitted(&gateway, "ann", 9).await, admitted(&gateway, "bob", 9).await), (4, 6));
    for limit in [
        "rate: unlimited, plans: { pro: 6/day, free: 4/month }",
        "rate: 9/week, plans: { pro: 6/day, free: 4/month }",
        // This also makes the limit a sliding log.
        "rate: 9/min, plans: { pro: 6/day, free: 4/month }",
        "rate: 4/month, plans: { pro: 6/day }",
    ] {
        gateway.reload(&limited(&format!("quota: {{ {limit} }}"))).await.unwrap();
        assert_eq!((admitted(&gateway, "ann", 1).await, admitted(&gateway, "bob", 1).await), (0, 0), "{limit}");
        gateway = gateway.stop().await.start().await;
        assert_eq!((admitted(&gateway, "ann", 1).await, admitted(&gateway, "bob", 1).await), (0, 0), "{limit}");
    }
}

#[tokio::test]
async fn short_limits_keep_their_counts_when_plans_are_reordered() {
    let (_upstream, setup) = setup(&limited("pace: { rate: unlimited, plans: { free: 2/min, pro: 3/hour } }")).await;
    let gateway = setup.start().await;
    assert_eq!((admitted(&gateway, "ann", 9).await, admitted(&gateway, "bob", 9).await), (2, 3));
    gateway.reload(&limited("pace: { rate: 1/s, plans: { pro: 4/hour, free: 2/min } }")).await.unwrap();
    assert_eq!((admitted(&gateway, "ann", 9).await, admitted(&gateway, "bob", 9).await), (0, 1));
}

#[tokio::test]
async fn each_period_keeps_its_own_count_across_plan_moves_and_restarts() {
    let on = |plan: &str| {
        format!(
            "plans: {{ free: {{ limits: {{ quota: 10/month }} }}, pro: {{ limits: {{ quota: 5/day }} }} }}\n\
             accounts: {{ ann: {{ plan: {plan}, keys: [hashed(ann)] }} }}\nroutes: {{ GET /a: {{ operation: A }} }}"
        )
    };
    let (_upstream, setup) = setup(&on("free")).await;
    let mut gateway = setup.start().await;
    for (plan, calls, expected) in [("free", 12, 10), ("pro", 3, 3), ("pro", 3, 2), ("free", 3, 0), ("pro", 3, 0)] {
        gateway.reload(&on(plan)).await.unwrap();
        assert_eq!(admitted(&gateway, "ann", calls).await, expected, "{plan}");
        gateway = gateway.stop().await.start().await;
    }
}

#[tokio::test]
async fn one_caller_cannot_take_the_counters_that_others_need() {
    let yaml =
        limited("each: { rate: 1/min, per: header.X-Item }").replace("operation: A", "operation: A, public: true");
    let (_upstream, setup) = setup(&(yaml + "counters: { max_keys: 200 }")).await;
    let gateway = setup.start().await;
    let admitted_items = async |key: Option<&str>, items: std::ops::Range<u32>| {
        let mut count = 0;
        for item in items {
            let call = gateway.call("GET /a").header("X-Item", item.to_string());
            count += usize::from(if let Some(key) = key { call.key(key) } else { call }.await.status == 200);
        }
        count
    };
    // Three quarters of the counters, and then one call on its overflow counter.
    assert_eq!(admitted_items(None, 0..300).await, 151);
    assert_eq!(admitted_items(Some("bob"), 1000..1020).await, 20);
    assert_eq!(gateway.node.gateway.memory.keys(), 171);

    gateway.advance(querygate::clock::MINUTE);
    gateway.node.gateway.memory.sweep();
    assert_eq!(admitted_items(Some("ann"), 0..300).await, 151);
    assert_eq!(admitted_items(None, 2000..2020).await, 20);
}
