"""Every action, through the tool `hestia`, from each kind of run."""

import pytest
from msgspec.structs import replace

from hestia.agent.run import Watcher
from hestia.agent.sessions import new_session
from hestia.agent.turn import Waiting
from hestia.chat.conversation import Conversation
from hestia.chat.turns import MessageExtras
from hestia.commands.classes import CLASSES, declared_class, listed, table
from hestia.commands.help import AT_A_TERMINAL
from hestia.core.grants import FULL, GUEST, PERSONAL_LAYERS, Grant
from hestia.core.labels import OUTSIDE
from hestia.main import ACTIONS, OWN_COMMANDS, TOOLS, VERBS
from tests.homes import results_of
from tests.scripted import call

EVERY = {name: action for verb in VERBS for name, action in ACTIONS.under(verb).items()}
WORDS = {
    "config.set": "timezone Asia/Tokyo",
    "config.unset": "day.wishes",
    "cron.create": '"every Monday at 9am" Plan',
    "cron.edit": "Standing --prompt Other",
    **dict.fromkeys(("cron.pause", "cron.resume", "cron.remove", "cron.run"), "Standing"),
    "cron.watch": "mail",
    "egress.export": "iron-proxy",
    "skills.sources": "list",
    "hooks.add": "reply some-program",
    "kanban.move": "1 todo",
    "sessions.prune": "--older-than 30",
    "mcp.add": "notes some-program",
    "pairing.approve": "Do",
    "secrets.bitwarden": "off",
    "send": "Hello --to telegram",
    "web.extract": "https://example.org/",
}
GRANTS = {
    "chat": FULL,
    "marked chat": FULL,
    "job": Grant(job="j"),
    "job with memory": Grant(PERSONAL_LAYERS, PERSONAL_LAYERS, job="j"),
    "guest": GUEST,
}


def command_of(name):
    action = EVERY[name]
    needed = [one for one in action.parameters if one.default is one.empty]
    flags = [f"--{one.name} 1" if one.kind is one.KEYWORD_ONLY else "1" for one in needed]
    return f"{name.replace('.', ' ')} {WORDS.get(name, ' '.join(flags))}"


def test_every_action_has_one_class_and_the_table_names_nothing_else():
    named = [name for kind in CLASSES for name in listed("classes", kind)]
    assert sorted(named) == sorted(EVERY)
    assert AT_A_TERMINAL.keys() == OWN_COMMANDS.keys()
    commands = {name for name, action in EVERY.items() if {"cli", "chat"} & set(action.callers)}
    assert not commands & set(listed("classes", "internal"))
    others = [name for kind in table()["results"] for name in listed("results", kind)]
    assert {*others, *table()["arguments"]["also_free"], *table()["arguments"]["secret"]} <= commands
    assert (
        table()["tools"].keys() <= VERBS.keys()
        and set(" ".join(table()["tools"].values()).split()) <= TOOLS.keys()
    )
    assert all("yes" in EVERY[name].arguments.__struct_fields__ for name in listed("results", "planned"))


def test_nothing_that_changes_is_classed_as_a_read_and_nothing_that_permits_is_open():
    for name in listed("classes", "read"):
        declared = EVERY[name].declared_effects
        assert callable(declared) or {one.kind for one in declared} <= {"read", "recall", "query"}, name
    closed = [name for name in EVERY if name.startswith(("approvals.", "token."))]
    assert {name for name in closed if declared_class(name) != "never"} == {
        "approvals.list",
        "approvals.permits",
    }


@pytest.mark.parametrize("run", GRANTS)
def test_every_action_keeps_to_its_class(world, model, monkeypatch, run):
    world.do("cron.create", schedule="every day at 9am", prompt="Report", name="Standing")
    ran, wrong = [], {}
    for name, action in EVERY.items():

        async def stand_in(context, _name=name, **arguments):
            ran.append(_name)

        _ = action.arguments, action.takes  # They are read from the real function.
        if name in TOOLS:
            continue
        monkeypatch.setattr(action, "run", stand_in)
        monkeypatch.setattr(action, "show", str)
    monkeypatch.setattr(ACTIONS.get("hestia"), "plan", None)
    world.put(
        "config.yaml",
        world.text("config.yaml")
        + "mail: {address: me@example.org, imap: 'imaps://x'}\n"
        + "channels: {telegram: {token: '1:a', owners: ['5'], home: '5'}}\n",
    )

    for name in EVERY.keys() - TOOLS.keys():
        session = world.wait(new_session(world.app, "cli", world.work, grant=GRANTS[run]))
        chat = Conversation(world.app, session, Watcher())
        model._steps.clear()
        model.script(call("hestia", command=command_of(name)), "Done.")
        along = MessageExtras(context="A page.", label=OUTSIDE) if run == "marked chat" else MessageExtras()
        outcome = world.wait(chat.send("Do it", along=along))
        asked = isinstance(outcome, Waiting) or world.wait(chat.waiting())
        got = "ran" if name in ran else "asked" if asked else "refused"
        if got != expected(run, name) and (got == "ran" or declared_class(name) != "internal"):
            wrong[name] = got, results_of(model.requests[-1])
    assert not wrong, str(wrong)


def test_what_runs_unasked_calls_nothing_that_is_closed_to_the_model(world, model):
    world.do("cron.create", schedule="every day at 9am", prompt="Report", name="Standing")
    words = {"tools.disable": "tools disable browser"}
    for name in sorted({*listed("classes", "change")} - {"cron.run", "learn", "review"}):
        chat = Conversation(world.app, world.wait(new_session(world.app, "cli", world.work)), Watcher())
        model._steps.clear()
        model.script(call("hestia", command=words.get(name) or command_of(name)), "Done.", "Done.")
        world.wait(chat.send("Do it"))
        assert "not available here" not in str(results_of(model.requests[-1])), name
    assert world.app.config.settings.tools.disabled == ("browser",)


def expected(run, name):
    kind = declared_class(name)
    if run == "job with memory":
        return "ran" if name in listed("results", "within_a_grant") else "refused"
    if run in ("job", "guest") or kind in ("never", "internal"):
        return "refused"
    if run == "marked chat" and (kind == "change" or name == "web.extract"):
        return "asked"
    return "asked" if kind == "decide" else "ran"


@pytest.mark.parametrize(
    ("command", "outcome"),
    [
        ("config set budget.daily_usd 2", "ran"),
        ("config set budget.monthly_usd 40", "ran"),
        ("config set budget.daily_usd 50", "asked"),
        ("config set budget.daily_usd 1e3", "asked"),
        ("config unset budget.daily_usd", "asked"),
        ("config unset budget", "asked"),
        ("config set agent.max_turns 900", "asked"),
        ("config set day.wishes Short, in German", "ran"),
        ("config set model.base_url http://example.org/v1", "asked"),
        ("config set vault.path /tmp", "asked"),
        ("config set web.allow_hosts 10.0.0.1", "asked"),
        ("config set terminal.backend ssh", "asked"),
        ("config set auxiliary.default local:/some/file.gguf", "asked"),
        ("config set approvals.mode allow", "refused"),
        ("config set Approvals.Mode allow", "refused"),
        ("hestia config.set approvals.mode allow", "refused"),
        ("config unset approvals", "refused"),
        ("config set channels.telegram.owners 5", "refused"),
        ("config set channels.telegram.token 5:abc", "refused"),
        ("config set model.api_key sk-typed-in-the-chat", "refused"),
        ("config set day.wishes ${OPENAI_API_KEY}", "refused"),
        ("secrets set OPENAI_API_KEY sk-typed-in-the-chat", "refused"),
        ("secrets set OPENAI_API_KEY=sk-typed-in-the-chat", "refused"),
        ("gateway setup telegram --set token=5:abc", "refused"),
        ("mcp add --env GITHUB_TOKEN=abcdef notes some-program", "refused"),
        ("models use local:smollm3-3b", "asked"),
        ("models price custom:m 0 0", "asked"),
        ('cron create "every day at 9am" Report --script run.sh', "asked"),
        ('cron create "every day at 9am" Report --memory read:notes', "asked"),
        ('cron create "every day at 9am" Report --timeout 9000', "asked"),
        ("recall --queries /etc/passwd", "asked"),
        ("doctor --fix", "asked"),
        ("audit list --all", "asked"),
        ("forget something --yes", "asked"),
        ("events add Lunch --start 2027-03-11T12:00 --guests a@example.org", "asked"),
        ("-p other memory list", "asked"),
        ("usage | cat", "refused"),
    ],
)
@pytest.mark.parametrize("mode", ["ask", "allow"])
def test_settings_and_arguments_have_their_classes(world, model, command, outcome, mode):
    if mode == "allow" and "--memory" in command:
        outcome = "ran"  # As for the tool `cronjob`: that mode answers an ordinary request.
    world.do("config.set", key="approvals.mode", value=mode)
    world.do("profile.create", name="other", no_command=True)
    before = world.text("config.yaml")
    model.script(call("hestia", command=command))
    done = world.chat().tell("Do it")
    if isinstance(done, Waiting):
        assert (outcome, world.text("config.yaml")) == ("asked", before)
    else:
        result = results_of(model.requests[-1])[0]
        assert ("refused" if result.startswith(("Refused", "Error")) else "ran") == outcome, result


def test_a_command_of_a_toolset_that_is_off_is_off_too(world, model):
    world.do("tools.disable", names="cron")
    model.script(call("hestia", command="cron list"))
    world.chat().tell("My jobs?")
    assert "switched off" in results_of(model.requests[-1])[0]


def test_no_read_brings_outside_text_in_unmarked(world, model):
    canary, outside = "zebrafinch", replace(world.context(), caller="model", label=OUTSIDE)

    def plant(action, **arguments):
        world.wait(world.app.actions.get(action).run(replace(outside), **arguments))

    plant("cron.create", schedule="in 1 minute", prompt=canary, no_model=True)
    plant("cron.create", schedule="in 1 minute", prompt="Report", name=canary)
    plant("facts.add", text=f"The {canary} is here")
    plant("todo.add", text=f"Feed the {canary}")
    plant("aims.create", title=canary)
    plant("vault.create", note="Birds", text=f"#{canary} [[{canary}]]")
    plant("events.add", title=canary, start="2027-03-10T18:00")
    plant("kanban.create", title=canary, blocked=True)
    model.respond = lambda request: canary
    world.run_until("2027-03-10T12:05+01:00")
    seen = []
    for name in listed("classes", "read"):
        if name.startswith(("web.", "skills.search", "mail.", "models.", "doctor")):
            continue  # They would ask other machines.
        given = {"recall": canary, "facts.query": canary, "memory.why": canary, "vault.read": "Birds"}
        command = f"{name.replace('.', ' ')} {given[name]}" if name in given else command_of(name)
        for form in (command, f"{command} --json"):
            chat = world.chat()
            model.script(call("hestia", command=form), "Done.")
            chat.tell("Look")
            if canary in results_of(model.requests[-1])[0]:
                seen.append(name)
                assert world.wait(chat.history())[-1].label.marked, form
    assert {"cron.list", "cron.runs", "inbox", "todo.list", "events.list", "recall", "changes"} <= set(seen)
