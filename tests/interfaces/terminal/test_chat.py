"""The owner chats at a terminal."""

import re
import stat
import threading

import psutil
import pytest

from tests.homes import last_of, results_of, until
from tests.scripted import call, cut, fail, stall

CTRL_C, CTRL_D, UP = "\x03", "\x04", "\x1b[A"
PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


def when(gate, step):
    return lambda body: gate.wait(30) and step


def test_a_tall_reply_appears_once_and_leaving_says_how_to_resume(chat, model, owner):
    words = [f"w{n}x" for n in range(900)]
    code = "\n".join(words[600:750])
    table = "".join(f"| {word} |\n" for word in words[750:])
    model.script(f"{' '.join(words[:600])}\n\n```\n{code}\n```\n\n| Title |\n|-|\n{table}")
    chat.enter("Tell me")
    chat.see("w899x")
    chat.idle()
    chat.press(CTRL_D)
    assert chat.ends() == 0
    assert re.findall(r"w\d+x", chat.text) == words
    assert chat.text.startswith("Hestia") and "· m · ~/work" in chat.text
    assert f"hestia chat --resume {owner.json('sessions', 'list')[0]['id']}" in chat.text


def test_no_text_can_drive_the_terminal(chat, model):
    nasty = "\x1b]0;title\x07\x1b[2J[bold]kept[/bold]"
    model.script([nasty, call("read_file", path=nasty)], "Over.")
    chat.enter("Go")
    chat.see("Over.")
    assert "\x1b]" not in chat.raw and "\x1b[2J" not in chat.raw and "\x07" not in chat.raw
    assert "[bold]kept[/bold]" in chat.text
    assert re.search(r"(?m)^✗ read_file .*Error", chat.text)


def test_a_reply_that_broke_off_is_taken_back(chat, model):
    model.script(cut("A false start"), "The real answer.")
    chat.enter("Go")
    chat.see("The real answer.")
    assert "false start" not in chat.text


def test_typing_steers_a_turn_and_commands_work_meanwhile(chat, model):
    gate = threading.Event()
    model.script(when(gate, "First answer."), "Second answer.")
    chat.enter("Start")
    chat.wait(lambda: model.requests)
    chat.enter("and in French")
    chat.enter("/memory list")
    chat.see("> /memory list")
    chat.see("next: and in French")
    gate.set()
    chat.see("First answer. > and in French Second answer.")
    assert last_of(model.requests[1]).endswith("and in French")


def test_a_stopped_reply_is_kept_without_the_one_before(chat, model):
    gate = threading.Event()
    model.script(when(gate, "First answer."), stall("Half of the second"), "Fine.")
    chat.enter("Start")
    chat.wait(lambda: model.requests)
    chat.enter("more")
    chat.see("next: more")
    gate.set()
    chat.see("Half of the second")
    chat.press(CTRL_C)
    chat.enter("Again")
    chat.see("Fine.")
    assert "First answer" not in model.requests[-1]["messages"][-2]["content"]
    assert "Half of the second" in model.requests[-1]["messages"][-2]["content"]


@pytest.mark.parametrize("keys", [CTRL_C, "/stop\r", CTRL_D])
def test_stopping_ends_the_turns_processes(chat, model, sandboxed, keys):
    model.script(call("terminal", command="sleep 600"))
    chat.enter("Wait")
    hestia = psutil.Process(chat.child.pid)
    sleepers = chat.wait(lambda: [p for p in hestia.children(recursive=True) if p.name() == "sleep"])
    chat.see("terminal sleep 600")
    chat.press(keys)
    chat.see("Stopped.")
    until(lambda: not any(p.is_running() and p.status() != "zombie" for p in sleepers))
    if keys != CTRL_D:
        chat.idle()
        chat.press(CTRL_D)
    assert chat.ends() == 0
    assert chat.text.count("Stopped.") == 1


def test_a_failure_is_one_message_and_the_chat_goes_on(chat, model):
    model.script(fail(404, "No such thing"), "Better now.")
    chat.enter("/nonsense")
    chat.see("Error: There is no command /nonsense.")
    chat.enter("Hello")
    chat.see("No such thing")
    chat.enter("/retry")
    chat.see("Better now.")


def test_an_unforeseen_fault_goes_to_the_log(owner, window):
    broken = "import hestia.chat.commands as c, hestia.main as m; c._undo = None; m.main()"
    owner.command = [owner.command[0], "-c", broken]
    chat = window()
    chat.idle()
    chat.enter("/undo")
    chat.see("This is a fault in Hestia")
    chat.enter("/quit")
    assert chat.ends() == 0
    assert "Traceback" in owner.text("logs/chat.log")


def test_a_model_that_cannot_be_had_leaves_commands_working(owner, window):
    owner.put("config.yaml", "model: {provider: custom}\nserver: {port: 0}\n")
    chat = window()
    chat.see("needs an address")
    chat.enter("/remember My locker is 47")
    chat.wait(lambda: (owner.home / "memories/USER.md").exists())
    assert "locker is 47" in owner.text("memories/USER.md")


def test_lines_are_joined_in_four_ways_and_ctrl_c_clears(chat, model):
    chat.press("scrap this" + CTRL_C + "a\x1b\rb\nc\\\rd\x1b[200~\re\r/exit\x1b[201~\r")
    chat.wait(lambda: model.requests)
    assert last_of(model.requests[0]).endswith("]\n\na\nb\nc\nd\ne\n/exit")


def test_history_outlives_the_chat_and_holds_no_key(chat, window, owner, model):
    chat.enter("Remember this line")
    chat.see("line ok")
    chat.idle()
    chat.press(UP)
    chat.see("Remember this line", 2)
    chat.press(CTRL_C)
    chat.enter("/config set model.api_key sk-private")
    chat.enter("/exit")
    assert chat.ends() == 0
    assert stat.S_IMODE((owner.home / ".history").stat().st_mode) == 0o600
    assert "sk-private" not in owner.text(".history")
    later = window()
    later.idle()
    later.press(UP)
    later.see("> Remember this line")


def test_commands_subcommands_and_paths_complete(chat, owner):
    (owner.work / "tax return.md").touch()
    for typed, whole in (("/reme", "/remember"), ("/cron prev", "/cron preview"), ("see ta", r"tax\ return")):
        chat.press(CTRL_C + typed + "\t")
        chat.see(whole)
    chat.press(CTRL_C)
    chat.enter("/help")
    chat.see("/image PATH")


def test_images_are_attached_by_flag_command_and_dragging(window, owner, model):
    picture = owner.work / "my cat.png"
    picture.write_bytes(PNG)
    chat = window("chat", "--image", str(picture))
    chat.idle()
    escaped = str(picture).replace(" ", "\\ ")
    for number, line in enumerate(
        ["First", '/image "my cat.png" Who?', f"{escaped} Who?", f"'{picture}'"], 1
    ):
        chat.enter(line)
        chat.see("[1 image] ok", number)
        chat.idle()
        assert sum(part["type"] == "image_url" for part in last_of(model.requests[-1])) == 1
    chat.enter("/image missing.png")
    chat.see("There is no file")


def test_a_killed_chat_is_recapped_and_goes_on(chat, window, model, owner):
    (owner.work / "list.md").write_text("milk")
    model.script("An **old** answer.", call("read_file", path="list.md"), stall(), "You need milk.")
    chat.enter("An old question")
    chat.see("An old answer.")
    chat.idle()
    chat.enter("What do I need?")
    chat.wait(model.stalled.is_set)
    chat.child.kill(9)
    chat.ends()
    again = window("chat", "--continue")
    again.see("> An old question An old answer. > What do I need? This conversation was left unfinished.")
    again.see("You need milk.")
    assert "milk" in results_of(model.requests[-1])[0]


def test_inbox_items_show_at_the_start_and_while_idle(owner, window, model):
    model.script("Water the plants.", "Feed the cat.")
    job = owner.json("cron", "create", "every year on 1 March at 9am", "Remind me", "--name", "Chores")["id"]
    owner.run("cron", "run", job)
    chat = window()
    chat.see("Water the plants.")
    owner.run("cron", "run", job)
    chat.see("Feed the cat.")
    assert chat.words.count("Inbox · Chores") == 2
    model.script("The tabby.")
    chat.enter("Which cat?")
    chat.see("The tabby.")
    assert f"Chores (job {job})]\nFeed the cat." in model.requests[-1]["messages"][-1]["content"]


def test_the_terminal_goes_on_with_its_own_conversation_after_a_script_has_run(chat, owner, window, model):
    model.script("Pack socks.", "The build passed.")
    chat.enter("What do I need?")
    chat.see("Pack socks.")
    owner.ask("Sum up the log")
    again = window("chat", "--continue")
    again.see("> What do I need? Pack socks.")
    assert "Sum up the log" not in again.words


def test_a_translated_schedule_is_offered(chat, model, owner):
    model.script("every Monday at 8am")
    chat.enter('/cron create "when the week dawns" Plan it')
    chat.answer("Use that?", "y")
    chat.wait(lambda: owner.json("cron", "list"))
    chat.idle()


@pytest.mark.parametrize(
    "terminal",
    [{"TERM": "dumb"}, {"NO_COLOR": "1"}, {"columns": 16, "rows": 5}, {"encoding": "ascii"}],
    ids=str,
)
def test_a_limited_terminal_holds_a_whole_chat(window, model, terminal):
    model.script(call("clarify", question="Which?"), "- café 日本\n\n```python\nx = 1\n```\n\nFinished.")
    chat = window(**terminal)
    chat.idle()
    chat.enter("Go")
    chat.answer("Your answer:", "That")
    chat.see("Finished.")
    chat.idle()
    chat.press(CTRL_D)
    assert chat.ends() == 0
    assert chat.text.count("x = 1") == 1
    assert results_of(model.requests[-1]) == ["The owner answers: That"]
    colored = re.search(r"\x1b\[[\d;]*\b[39][0-8][;m]", chat.raw)
    assert bool(colored) == (not {"TERM", "NO_COLOR"} & set(terminal))
    assert ("\x1b" in chat.raw) == ("TERM" not in terminal)
