from shadowscore.scorer.sampling import Policy, Sampling


def test_a_change_of_sampling_is_told_in_words_and_thinning_is_none():
    old = Policy.of(Sampling())
    new = Policy.of(
        Sampling(rate=0.1, names=["chat", "bill*"], min_per_day=50, rules=[{"rate": 1}]),
        rates={"an instrument": ("trace", 1)},
    )
    assert sorted(new.changes_from(old)) == [
        "an evaluator's own rate from none to 1",
        "min_per_day from none to 50",
        "names from none to chat, bill*",
        "other rules",
        "rate from 0.05 to 0.1",
    ]
    assert Policy.of(new, thinned_to=0.5).changes_from(new) == []


def test_only_the_own_rate_that_changed_is_told():
    old = Policy.of(Sampling(), rates={"kept": ("trace", 0.01), "raised": ("trace", 0.2)})
    new = Policy.of(Sampling(), rates={"kept": ("trace", 0.01), "raised": ("trace", 1)})
    assert new.changes_from(old) == ["an evaluator's own rate from 0.2 to 1"]
