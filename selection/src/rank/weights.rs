//! The two linear models: one orders the contenders, the other says whether the best of them fits at all.
//!
//! `tests/bench/selection --fit` writes `weights.json`, from all data sets together and many sizes of catalogue.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

/// Declares named numbers that serve both as measurements and as the weights for them.
macro_rules! signals {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: f32,)*
        }

        impl $name {
            pub(crate) fn weigh(&self, weights: &Self) -> f32 {
                [$(self.$field * weights.$field),*].iter().sum()
            }
        }
    };
}

signals! {
    /// What speaks for one skill. "Alone" is divided by the number of its passages, since examples say it better;
    /// "at scale" grows with the catalogue, where neighbours in meaning differ by a word.
    SkillSignals {
        /// The cosine to the mean of its passages.
        centre,
        /// The cosine to its name.
        name,
        name_alone,
        /// How alike its passages are. A broad skill's mean is far from each request that it serves.
        cohesion,
        /// Its mean cosine to the other contenders.
        typicality,
        /// How near it is to small talk.
        vagueness,
        /// The logarithm of the number of its passages, each of which is a chance to match by luck.
        passages,
        /// Its share in the ridge regression.
        vote,
        vote_with_examples,
        /// BM25.
        words_alone,
        /// The rare words that its introduction shares with the request.
        introduction,
        fragments_at_scale,
        /// The share of its name's words that the request has.
        name_words_at_scale,
        pairs,
    }
}

signals! {
    /// What says that the best skill fits, and is not just the least bad.
    FitSignals {
        /// Always 1.
        base,
        /// The best skill's weighted signals.
        score,
        /// Its share of the contenders' likelihood.
        lead,
        /// The logarithm of the number of skills in play: the more there are, the better the best of the wrong ones.
        skills,
        /// The logarithm of the number of the request's telling words.
        length,
        /// The request's mean cosine to all skills in play.
        on_topic,
        small_talk_meaning,
        small_talk_wording,
        /// How much of the request the contenders explain between them.
        explained,
        /// One over the number of the best skill's passages.
        undescribed,
        /// The share of its name's words that the request has, which alone is often a coincidence.
        name_words,
        /// The contenders' mean score.
        field,
        /// Four of the best skill's signals, which count for more or less here than in its score.
        centre,
        cohesion,
        typicality,
        pairs,
    }
}

#[derive(Deserialize)]
pub struct Weights {
    pub skill: SkillSignals,
    pub fit: FitSignals,
}

/// The weights for a request with a vector, or without.
pub fn weights(by_meaning: bool) -> &'static Weights {
    #[derive(Deserialize)]
    struct Both {
        meaning: Weights,
        keywords: Weights,
    }
    static BOTH: LazyLock<Both> = LazyLock::new(|| {
        serde_json::from_str(include_str!("../data/weights.json")).expect("the weights are well formed")
    });
    if by_meaning { &BOTH.meaning } else { &BOTH.keywords }
}
