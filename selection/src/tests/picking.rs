use super::*;
use crate::{Error, MAX_TEXT_BYTES, Turn};

#[tokio::test]
async fn it_picks_by_meaning_and_abstains_when_nothing_fits() {
    let selector = selector(&[]);
    let selection = selector.select(&Request::new("will it rain in Oslo tomorrow?")).await.unwrap();
    assert_eq!(
        (selection.pick.as_deref(), &*selection.model, selection.notice),
        (Some("weather"), "all-MiniLM-L6-v2", None)
    );
    assert_eq!(pick(&selector, "how many kilometres are 26 miles").await, "convert_units");
    assert_eq!(pick(&selector, "has my package shipped yet, where is it").await, "order_status");
    for text in ["who composed the Four Seasons?", "recommend a novel about whales", "hi", "?!"] {
        let selection = select(&selector, &Request::new(text)).await;
        assert_eq!((&selection.pick, selection.candidates.len()), (&None, 6), "{text}");
    }
}

#[tokio::test]
async fn chinese_and_japanese_need_no_setting() {
    let selector = selector(&[
        json!({"name": "a", "description": "查询订单状态"}),
        json!({"name": "b", "description": "预订酒店房间"}),
        json!({"name": "c", "description": "会議室を予約します"}),
        json!({"name": "d", "description": "電車の時刻表を調べます"}),
    ]);
    assert_eq!(pick(&selector, "帮我查一下上周订单的状态").await, "a");
    assert_eq!(pick(&selector, "明日の会議室を予約したいです").await, "c");
    assert_eq!(pick(&selector, "次の電車の時刻を教えて").await, "d");
    assert_eq!(pick(&selector, "谢谢，再见").await, "none");
}

#[tokio::test]
async fn a_hidden_skill_changes_nothing_not_even_a_score() {
    let secret = json!({"name": "admin_delete", "description": "Deletes an order for good.", "tags": ["orders"], "keywords": ["order"], "prefer_over": ["cancel_order"]});
    let (with, without) = (selector(&[secret]), selector(&[]));
    let open = Request::new("Deletes an order for good.");
    assert_eq!(select(&with, &open).await.pick.as_deref(), Some("admin_delete"));

    let limited = Request { visible: Some(Arc::new(|contract| contract.name != "admin_delete")), ..open.clone() };
    assert_eq!(select(&with, &limited).await, select(&without, &open).await);
    let nothing = select(&with, &Request { visible: Some(Arc::new(|_| false)), ..open }).await;
    assert_eq!((nothing.pick, nothing.candidates), (None, Vec::new()));
}

#[tokio::test]
async fn tags_filter_and_unlock() {
    let options = Options { tag_rules: vec![r"billing=\bINV-\d+".parse().unwrap()], ..Options::default() };
    let selector = Selector::start(options);
    let more = [
        json!({"name": "refund", "description": "Refunds a payment.", "requires_tags": ["billing"]}),
        json!({"name": "balance", "description": "Shows the account balance.", "tags": ["billing"], "keywords": ["credit card"]}),
        json!({"name": "dump_heap", "description": "Writes a memory snapshot.", "tags": ["debug"], "optional": true}),
    ];
    selector.update(shop().into_iter().chain(more.map(contract)).collect(), Vec::new());
    let listed = async |text: &str, tags: &[&str]| {
        let request = Request { tags: tags.iter().map(|tag| tag.to_string()).collect(), ..Request::new(text) };
        shortlist(&select(&selector, &request).await).join(" ")
    };
    assert_eq!(listed("cancel the order", &["Orders"]).await, "cancel_order order_status");
    assert!(!listed("refund my payment", &[]).await.contains("refund"));
    assert_eq!(pick(&selector, "refund my payment inv-17").await, "refund");
    assert_eq!(pick(&selector, "refund the payment on my credit cards").await, "refund");
    assert!(!listed("write a memory snapshot", &[]).await.contains("dump_heap"));
    assert_eq!(listed("write a memory snapshot", &["debug"]).await, "dump_heap");
    assert_eq!(pick(&selector, "run dump_heap").await, "dump_heap");
}

#[tokio::test]
async fn near_ties_go_to_preference_then_priority_then_side_effects_then_name() {
    let selector = selector(&[]);
    let winner = async |first: Value, second: Value| {
        let twins = [("track-parcel", first), ("track_parcel", second)].map(|(name, mut fields)| {
            (fields["name"], fields["description"]) = (name.into(), "Tracks a parcel with the carrier.".into());
            contract(fields)
        });
        selector.update(twins.into(), Vec::new());
        let selection = select(&selector, &Request::new("track my parcel")).await;
        (selection.pick.unwrap(), selection.close)
    };
    assert_eq!(winner(json!({}), json!({})).await, ("track-parcel".into(), true));
    assert_eq!(winner(json!({}), json!({"side_effects": []})).await, ("track_parcel".into(), true));
    assert_eq!(winner(json!({"side_effects": []}), json!({"priority": 1})).await, ("track_parcel".into(), false));
    let preferred = json!({"prefer_over": ["track-parcel"]});
    assert_eq!(winner(json!({"priority": 9}), preferred).await, ("track_parcel".into(), false));
}

#[tokio::test]
async fn when_to_use_attracts_and_when_not_to_use_repels() {
    let selector = selector(&[json!({"name": "flights", "description": "Searches for flights."})]);
    let (pet, cancel) = ("my dog has been vomiting", "cancel my flight booking");
    assert_eq!(pick(&selector, pet).await, "none");
    let score = async || {
        let candidates = select(&selector, &Request::new(cancel)).await.candidates;
        candidates.iter().find(|candidate| candidate.contract.name == "flights").unwrap().score
    };
    let before = score().await;
    let changed = [
        json!({"name": "flights", "description": "Searches for flights.", "when_not_to_use": "Hotels. Cancelling a flight booking."}),
        json!({"name": "clinic", "description": "Books a visit.", "when_to_use": "A dog or cat is sick or vomiting."}),
    ];
    selector.update(changed.map(contract).into(), Vec::new());
    assert_eq!(pick(&selector, pet).await, "clinic");
    assert!(score().await < before / 100.0);
    assert_eq!(pick(&selector, "find a flight to Lisbon").await, "flights");
}

#[tokio::test]
async fn a_follow_up_is_read_with_the_turns_before_it() {
    let selector = selector(&[]);
    let after = async |user: &str, assistant: &str, text: &str| {
        let turns =
            vec![Turn { from_user: true, text: user.into() }, Turn { from_user: false, text: assistant.into() }];
        select(&selector, &Request { turns, ..Request::new(text) }).await.pick.unwrap_or_else(|| "none".into())
    };
    assert_eq!(after("where is my order A-1042?", "It is being packed.", "cancel it").await, "cancel_order");
    assert_eq!(after("what does my subscription cost?", "9 euros.", "cancel it").await, "cancel_subscription");
    assert_eq!(after("where is my order?", "What is order_id?", "A-1042").await, "order_status");
    assert_eq!(after("what's the weather like?", "What is city?", "Lisbon").await, "weather");
    assert_eq!(after("where is my order?", "What is order_id?", "what's the weather in Oslo").await, "weather");
    assert_eq!(after("cancel order A-1042", "Done.", "great, thanks").await, "none");
    assert_eq!(after("cancel order A-1042", "Done.", "ok").await, "none");
}

#[tokio::test]
async fn a_decision_is_cached_until_the_catalogue_changes() {
    let (selector, request) = (selector(&[]), Request::new("send Ann an email"));
    assert!(!select(&selector, &request).await.cached);
    assert!(select(&selector, &request).await.cached);
    selector.update(Vec::new(), vec!["send_email".into()]);
    let selection = select(&selector, &request).await;
    assert!(!selection.cached && !shortlist(&selection).contains(&"send_email"));
}

#[tokio::test]
async fn what_is_learned_carries_over_to_similar_requests_and_can_be_forgotten() {
    let selector = selector(&[]);
    let similar = "give me the goat report for my sofa";
    assert_eq!(pick(&selector, similar).await, "none");
    selector.learn(
        Some("order_status"),
        vec!["I need the goat report on my lamp".into(), "goat report for the table, please".into()],
    );
    selector.learn(None, vec!["what is the weather on Mars".into()]);
    assert_eq!(pick(&selector, similar).await, "order_status");
    assert_eq!(pick(&selector, "What's the weather on Mars?").await, "none");
    assert_eq!(pick(&selector, "what is the weather in Rome").await, "weather");

    selector.update(Vec::new(), vec!["order_status".into()]);
    selector.caught_up().await;
    selector.update(shop(), Vec::new());
    assert_eq!(pick(&selector, similar).await, "order_status");
    selector.learn(Some("order_status"), Vec::new());
    assert_eq!(pick(&selector, similar).await, "none");
}

#[tokio::test]
async fn without_the_model_it_goes_by_keywords_and_says_so_every_time() {
    let empty = tempfile::tempdir().unwrap();
    for (model, cause) in [(Model::None, "turned off"), (Model::Folder(empty.path().into()), "has none of")] {
        let selector = selector_with(model, &[]);
        for _ in 0..2 {
            let selection = select(&selector, &Request::new("weather forecast for Oslo")).await;
            assert_eq!((selection.pick.as_deref(), &*selection.model), (Some("weather"), "keywords"));
            assert!(selection.notice.unwrap().contains(cause));
        }
        assert_eq!(select(&selector, &Request::new("zebra")).await.candidates, []);
    }
}

#[tokio::test]
async fn limits_are_refused_by_name_and_the_longest_text_is_answered() {
    let selector = selector(&[]);
    let refusal = async |request: Request| selector.select(&request).await.unwrap_err();
    assert!(matches!(refusal(Request::new(" \n")).await, Error::Invalid(_)));
    assert!(matches!(refusal(Request { known_json: "[1]".into(), ..Request::new("x") }).await, Error::Invalid(_)));
    assert!(refusal(Request::new("x".repeat(MAX_TEXT_BYTES + 1))).await.to_string().contains("32 KiB"));
    let long = "lorem ipsum ".repeat(2700) + "\nWhat is the weather forecast for this city?";
    assert_eq!(shortlist(&select(&selector, &Request::new(long)).await)[0], "weather");

    let full = Selector::start(Options { queue: 1, model: Model::None, ..Options::default() });
    let (release, held) = std::sync::mpsc::channel::<()>();
    let held = parking_lot::Mutex::new(held);
    full.update(shop(), Vec::new());
    let slow = Request { visible: Some(Arc::new(move |_| held.lock().recv().is_err())), ..Request::new("weather") };
    let second = async { (full.select(&Request::new("weather")).await, drop(release)).0 };
    let (first, second) = tokio::join!(biased; full.select(&slow), second);
    assert_eq!((first.is_ok(), second), (true, Err(Error::Overloaded(1))));
}
