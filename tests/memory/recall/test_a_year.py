"""A year of talk, in which each subject also comes up at the wrong time and each word in a wrong subject."""

import random
from datetime import datetime, timedelta

BACKGROUND_JOBS = [
    "the boiler",
    "a pasta recipe",
    "my tax return",
    "the garden",
    "a running plan",
    "the school trip",
]
OPENERS = ["Help me with {}", "Any idea about {}?", "We discussed {} last month", "Remind me to check {}"]
IDEAS = {
    "2027-02-03": "Business idea: a subscription box for left-handed tools",
    "2027-02-12": "What if I started a small business renting out cargo bikes?",
    "2027-02-26": "I had an idea for a startup that sells refurbished espresso machines",
}
ELSEWHEN = {
    "2026-06-10": "Business idea: every business needs this business idea, a dog wash",
    "2027-01-20": "Another business idea: tiny saunas",
    "2027-03-08": "A business idea: maps for cyclists",
    "2026-09-15": "Run a competitor analysis of the bakeries. A full competitor analysis, please",
    "2027-03-06": "We ran a competitor analysis on saunas, and I want another competitor analysis",
    "2027-02-16": "Here is my blood test analysis, after I ran ten kilometres",
}
ANALYSIS = {"2027-02-18": "Do a competitor analysis of cargo bike rentals in Lyon"}


def year():
    chance, start = random.Random(7), datetime.fromisoformat("2026-03-10T09:00")
    for number in range(3 * 365):
        time, background_job = (
            (start + timedelta(hours=8 * number)).isoformat(),
            chance.choice(BACKGROUND_JOBS),
        )
        yield f"chore-{number}", "user", chance.choice(OPENERS).format(background_job), time
        yield (
            f"chore-{number}",
            "assistant",
            f"Here is a short plan for {background_job}, step by step.",
            time,
        )
    for day, text in (IDEAS | ELSEWHEN | ANALYSIS).items():
        yield day, "user", text, f"{day}T15:00"
        yield day, "assistant", "Let us go through the costs, the market and the risks.", f"{day}T15:01"


def test_questions_with_time_phrases_find_the_right_conversations(world, history, encoder):
    history(*year())
    hits = world.do("recall", query="Remind me of every business idea we discussed last month")
    assert set(list(dict.fromkeys(hit.session for hit in hits))[:3]) == set(IDEAS)
    assert {f"{hit.time:%Y-%m}" for hit in hits} == {"2027-02"}
    hits = world.do("recall", query="What was the competitor analysis we ran 3 weeks ago?")
    assert [hits[0].text] == list(ANALYSIS.values())
