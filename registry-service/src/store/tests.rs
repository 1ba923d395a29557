//! One suite, run on both stores.

use futures_util::StreamExt;
use skillway_test_support::{Etcd, eventually};

use super::*;

macro_rules! on_both_stores {
    ($($claim:ident),* $(,)?) => {
        mod embedded {
            $(#[tokio::test]
            async fn $claim() {
                let folder = tempfile::tempdir().unwrap();
                super::$claim(&super::EmbeddedStore::open(&folder.path().join("store")).unwrap()).await;
            })*
        }
        mod etcd {
            $(#[tokio::test]
            async fn $claim() {
                let etcd = super::Etcd::start(1).await;
                super::$claim(&super::etcd_store(&etcd)).await;
            })*
        }
    };
}

on_both_stores!(
    a_transaction_applies_whole_or_not_at_all,
    of_many_racing_writers_one_wins,
    a_key_ends_with_its_lease,
    a_watch_lists_everything_and_then_misses_nothing,
);

fn etcd_store(etcd: &Etcd) -> EtcdStore {
    let endpoints = etcd.urls().split(',').map(|url| url.parse().unwrap()).collect();
    EtcdStore::new(EtcdOptions { endpoints, prefix: "/test/".into(), tls: Default::default(), user: None }).unwrap()
}

fn put(key: &str, value: &str) -> Transaction {
    Transaction::default().put(key, value.into())
}

async fn a_transaction_applies_whole_or_not_at_all(store: &dyn Store) {
    let first = store.commit(put("a", "1").guard("a", None)).await.unwrap();
    assert_eq!(store.commit(put("a", "2").put("b", vec![]).guard("a", None)).await.unwrap(), None);
    assert_eq!(store.get("b").await.unwrap(), None);
    let second = store.commit(put("a", "3").guard("a", first)).await.unwrap();
    let entry = store.get("a").await.unwrap().unwrap();
    assert_eq!((entry.value, Some(entry.created), Some(entry.modified)), (b"3".to_vec(), first, second));
    assert!(second > first);
}

async fn of_many_racing_writers_one_wins(store: &dyn Store) {
    let writers = (0..20).map(|_| store.commit(put("a", "").guard("a", None)));
    let outcomes = futures_util::future::try_join_all(writers).await.unwrap();
    assert_eq!(outcomes.iter().flatten().count(), 1);
}

async fn a_key_ends_with_its_lease(store: &dyn Store) {
    let (short, long) =
        (store.grant(Duration::from_secs(2)).await.unwrap(), store.grant(Duration::from_secs(99)).await.unwrap());
    store
        .commit(Transaction::default().put_leased("short", vec![], short).put_leased("long", vec![], long))
        .await
        .unwrap();
    eventually("the lease lapses", async || store.get("short").await.unwrap().is_none().then_some(())).await;
    assert!(!store.renew(short).await.unwrap());
    assert!(store.renew(long).await.unwrap());
    assert_eq!(store.get("long").await.unwrap().unwrap().lease, Some(long));
    for _ in 0..2 {
        store.revoke(long).await.unwrap();
    }
    assert_eq!(store.get("long").await.unwrap(), None);
}

async fn a_watch_lists_everything_and_then_misses_nothing(store: &dyn Store) {
    for batch in 0..21 {
        let fill = (0..100).fold(Transaction::default(), |all, index| all.put(format!("in/{batch}-{index}"), vec![]));
        store.commit(fill).await.unwrap();
    }
    let mut watch = store.watch("in/").await.unwrap();
    let written = store.commit(put("in/new", "1").put("out", vec![])).await.unwrap().unwrap();
    store.commit(Transaction::default().delete("in/0-0")).await.unwrap();
    let listing = watch.next().await.unwrap().unwrap();
    assert_eq!(listing.changes.len(), 2100);
    assert!(listing.revision < written);
    let later =
        watch.flat_map(|update| futures_util::stream::iter(update.unwrap().changes)).take(2).collect::<Vec<_>>().await;
    assert_eq!((later[0].key(), &later[1]), ("in/new", &Change::Delete("in/0-0".into())));
    for _ in 0..2 {
        store.compact(written).await.unwrap();
    }
}

#[tokio::test]
async fn the_embedded_file_keeps_durable_keys_and_drops_leased_ones() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store");
    let store = EmbeddedStore::open(&path).unwrap();
    let lease = store.grant(Duration::from_secs(99)).await.unwrap();
    let revision = store.commit(put("kept", "1").put_leased("leased", vec![], lease)).await.unwrap();
    assert!(EmbeddedStore::open(&path).err().unwrap().to_string().contains("--data"));
    drop(store);
    let store = eventually("the file is free", async || EmbeddedStore::open(&path).ok()).await;
    assert_eq!(store.get("kept").await.unwrap().map(|entry| entry.modified), revision);
    assert_eq!(store.get("leased").await.unwrap(), None);
    assert!(store.commit(put("new", "")).await.unwrap() > revision);
}

#[tokio::test]
async fn the_etcd_store_moves_on_from_a_dead_member() {
    let mut etcd = Etcd::start(3).await;
    let store = etcd_store(&etcd);
    store.commit(put("a", "1")).await.unwrap();
    etcd.members[0].process.kill();
    let entry = eventually("another member answers", async || store.get("a").await.ok()).await;
    assert_eq!(entry.unwrap().value, b"1");
}
