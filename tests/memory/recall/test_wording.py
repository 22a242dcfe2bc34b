from datetime import timedelta

from tests.homes import results_of
from tests.scripted import call

DAY = "2026-03-01T09:00"


def texts(world, query):
    return [hit.text for hit in world.do("recall", query=query)]


def ago(world, days):
    return (world.app.clock.now() - timedelta(days)).isoformat()


def test_a_fact_is_found_by_the_words_of_its_slot(world):
    world.do("facts.add", text="I live in Porto", slot="home")
    world.do("facts.add", text="I moved to Ghent", slot="home")
    assert texts(world, "home") == ["I moved to Ghent"]


def test_a_time_in_which_no_word_matches_is_listed(world, history):
    history(
        ("a", "user", "The boiler leaks", ago(world, 1)),
        ("c", "user", "Penguins moult", ago(world, 40)),
    )
    assert texts(world, "What did we talk about yesterday?") == ["The boiler leaks"]
    assert texts(world, "penguins yesterday") == ["Penguins moult", "The boiler leaks"]


def test_a_word_is_found_without_its_marks_and_particles(world, history):
    forms = {
        "בירושלים": ["ירושלים", "לירושלים"],
        "שָׁלוֹם": ["שלום"],
        "المستشفى": ["مستشفى", "بالمستشفى"],
        "أَحْمَد": ["احمد"],
        "Αθήνα": ["ΑΘΗΝΑ", "αθηνα"],
        "ёлку": ["елка", "ёлка", "елку"],
        "Łódź": ["lodz"],
        "Straße": ["strasse"],
        "किताबें": ["किताब"],
        "घरों": ["घर"],
        "काम": ["काम"],
    }
    history(*((f"s{n}", "user", text, DAY) for n, text in enumerate(forms)))
    for text, queries in forms.items():
        for query in queries:
            assert texts(world, query) == [text], query
    assert texts(world, "कम") == []


def test_a_guessed_period_ranks_and_hides_nothing(world, history):
    history(
        ("a", "user", "Boiler quote from Birch", ago(world, 90)),
        ("b", "user", "Boiler quote from Ames", ago(world, 1)),
    )
    assert texts(world, "What boiler quote did we discuss yesterday?") == [
        "Boiler quote from Ames",
        "Boiler quote from Birch",
    ]


def test_the_model_gives_days_as_arguments(world, model, history):
    history(
        ("a", "user", "Kessel von Birch", "2027-01-05T09:00"),
        ("b", "user", "Kessel von Ames", "2027-02-05T09:00"),
    )
    model.script(
        call("session_search", query="Kessel", until="2027-01-05"),
        call("session_search", query="", since="2027-02-01", until="2027-02-28"),
        call("session_search", query="Kessel", since="gestern"),
    )
    world.chat().tell("hi")
    *found, refused = results_of(model.requests[-1])
    assert [("Birch" in text, "Ames" in text) for text in found] == [(True, False), (False, True)]
    assert ("since 'gestern' is not a time" in refused, "--" in refused) == (True, False)
