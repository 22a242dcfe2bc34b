"""A command sees only what was opened, and ordinary work stays easy."""

import os
import random
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

import hestia
from hestia.agent.turn import Finished, Waiting
from hestia.core.grants import Permit
from hestia.core.labels import OUTSIDE
from hestia.lib.errors import Forbidden, Refused
from hestia.security import hidden, mounts, toolchains
from hestia.security.limits import current_limits
from hestia.security.paths import NOTHING
from hestia.security.view import view_for
from hestia.security.zones import Zones
from tests.homes import results_of
from tests.scripted import call
from tests.tools.conftest import desk  # noqa: F401

pytestmark = pytest.mark.usefixtures("sandboxed")
WORD = "periwinkle"


@pytest.fixture
def d(desk):  # noqa: F811
    return desk


def trusting(desk, *folders, **fields):  # noqa: F811
    return desk.context(permits=tuple(Permit("1", "trust", str(one)) for one in folders), **fields)


def way_to_read(rng, user, name):
    """A command that prints ~/Downloads/NAME wherever it can see that."""
    folder = rng.choice(
        [
            "~/Downloads",
            '"$HOME"/Downloads',
            f"{user}/Downloads",
            "../../Downloads",
            "~/Down*",
            "~/$(echo Downloads)",
        ]
    )
    file = rng.choice([name, "*", f"{name[:2]}*", f"./{name}", f"$(echo {name})"])
    return rng.choice(
        [
            f"cat {folder}/{file}",
            f"cd {folder} && head {file}",
            f"find {folder}/ -type f -exec cat {{}} +",
            f"grep -rh . {folder}/",
            f"ln -sfn {folder} way; cat way/{file}",
            f"cp {folder}/{file} copy; cat copy",
            f"tar -C {folder} -cf - . | tar -xOf -",
            f"echo {folder}/{file} | xargs python3 -c 'import sys; print(open(sys.argv[1]).read())'",
            f"for f in {folder}/{file}; do while read -r l; do echo $l; done < $f; done",
        ]
    )


@pytest.mark.parametrize("seed", range(25))
def test_however_a_command_reads_a_download_it_gets_nothing_or_is_marked(d, seed):
    rng = random.Random(seed)
    name = rng.choice(["invoice.txt", "stick.md", "run", "Rechnung.eml"])
    d.put(d.user / "Downloads" / name, WORD + "\n").chmod(rng.choice([0o644, 0o755, 0o600]))
    command = way_to_read(rng, d.user, name)
    assert WORD not in d.sh(command, closed := d.context()) and not closed.label.marked
    assert WORD in d.sh(command, opened := d.context(), read=("~/Downloads",)), command
    assert opened.label.marked


@pytest.mark.parametrize(
    "name",
    [
        ".newtool/token",
        "snap/app/common/keys",
        "Library/Keychains/a",
        "code/shop/.env",
        "code/a/b/.secrets/key",
        "code/shop/node_modules/.env",
        "code/shop/node_modules/.pnpm/a@1/node_modules/a/.npmrc",
    ],
)
def test_what_is_hidden_at_any_depth_needs_a_yes(d, name):
    path = d.put(d.user / name, WORD)
    ctx = trusting(d, d.user / "code")
    assert WORD not in d.sh(f"cat {path}", ctx) + d.sh(f"cat {path}; grep -r peri ~", ctx, read=("~",))
    assert WORD not in d.call("search_files", ctx, pattern="peri.*", path="~")
    assert "reveal" in d.effects("read_file", ctx, path=str(path))
    assert "reveal" in d.effects("terminal", ctx, command="true", read=(str(path),))
    assert WORD in d.sh(f"cat {path}", d.context(revealed=(str(path),)), read=(str(path),))


@pytest.mark.parametrize("mode", ["ask", "allow"])
def test_a_yes_opens_a_hidden_file_for_one_call(world, model, monkeypatch, mode):
    monkeypatch.setenv("HOME", str(world.user))
    world.do("config.set", key="approvals.mode", value=mode)
    (world.user / ".vimrc").write_text(WORD)
    model.script(*[call("read_file", path="~/.vimrc")] * 2)
    assert isinstance((chat := world.chat()).tell("Look at my vimrc"), Waiting)
    assert isinstance(chat.tell("/approve"), Waiting) and WORD in results_of(model.requests[-1])[-1]


def test_hidden_files_of_the_working_folder_are_open(d):
    d.put(".env", WORD)
    assert WORD in d.sh("cat .env") and d.effects("read_file", path=".env") == ["read"]


def test_a_trusted_folder_is_in_view_without_what_outside_text_wrote_there(d):
    d.put(d.user / "code/own.txt", "mine")
    d.call("write_file", d.context(label=OUTSIDE), path="~/code/fetched/page.txt", content=WORD)
    printed = d.sh("cat ~/code/own.txt ~/code/fetched/*", ctx := trusting(d, d.user / "code"))
    assert "mine" in printed and WORD not in printed and not ctx.label.marked
    assert WORD in d.sh("cat ~/code/fetched/*", ctx, read=("~/code",)) and ctx.label.marked


def test_a_distrusted_folder_inside_the_working_folder_marks_a_command(d):
    d.put("vendor/a", WORD)
    d.sh("true", ctx := d.context(permits=(Permit("1", "distrust", str(d.work / "vendor")),)))
    assert ctx.label.marked


@pytest.mark.parametrize("read", [(), ("~/Downloads",)])
def test_a_socket_in_the_home_folder_is_out_of_reach(d, read, monkeypatch):
    (d.user / "Downloads").mkdir()
    monkeypatch.chdir(d.user / "Downloads")  # A socket's path must be short.
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("s")
        server.listen()
        connect = "import socket; socket.socket(socket.AF_UNIX).connect('s'); print('REA' + 'CHED')"
        assert "REACHED" not in d.sh(f'cd ~/Downloads; python3 -c "{connect}"', read=read)


def test_a_chat_that_starts_in_the_home_folder_works_in_the_workspace(world, monkeypatch):
    monkeypatch.setenv("HOME", str(world.user))
    assert [world.chat(folder).session.folder for folder in (world.user, Path("/"))] == [str(world.work)] * 2


def test_hestias_own_code_cannot_be_changed_even_from_inside_it(d):
    ctx = d.context(folder=(package := Path(hestia.__file__).parent).parent)
    with pytest.raises(Forbidden, match="own installation"):
        d.effects("write_file", ctx, path=str(package / "planted.py"), content="")
    assert "no" in d.sh("test -w hestia/main.py || echo no", ctx)


def test_tidying_downloads_asks_once_and_can_be_undone(world, model, monkeypatch):
    monkeypatch.setenv("HOME", str(world.user))
    for name in ("Downloads/a.pdf", "Downloads/b.jpg", "Documents/old.txt"):
        (world.user / name).parent.mkdir(exist_ok=True)
        (world.user / name).write_text(name)
    model.script(
        call("terminal", command="ls ~/Downloads", read=["~/Downloads"]),
        call("terminal", command="mv ~/Downloads/*.pdf ~/Documents", write=["~/Downloads", "~/Documents"]),
        call("terminal", command="cd ~/Downloads; mkdir Photos; mv *.jpg Photos", write=["~/Downloads"]),
        call("write_file", path="~/Documents/index.md", content="a.pdf"),
        "Tidied.",
        call("terminal", command="rm -r ~/Documents/*", write=["~/Documents"]),
    )
    chat = world.chat()
    assert isinstance(chat.tell("Tidy my Downloads"), Waiting)
    assert chat.tell("/approve") == Finished("Tidied.")
    assert (world.user / "Documents/a.pdf").exists() and (world.user / "Downloads/Photos/b.jpg").exists()
    assert isinstance(chat.tell("Thanks"), Waiting)
    chat.tell("/undo 2")
    assert sorted(path.name for path in (world.user / "Downloads").iterdir()) == ["a.pdf", "b.jpg"]


@pytest.mark.parametrize("folder", ["~", "/", "~/Missing/deeper", "~/.hestia"])
def test_the_home_folder_is_never_opened_for_writing(d, folder):
    with pytest.raises((Refused, Forbidden)):
        d.effects("terminal", command="true", write=(folder,))


def git(folder, *words):
    return subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def repository(d):
    d.put(
        d.user / ".gitconfig",
        "[user]\nname = Pat Owner\nemail = pat@example.org\n[http]\nextraheader = " + WORD,
    )
    d.put(d.user / ".config/git/ignore", "*.tmp\n")
    top = d.user / "shop"
    for name in ("README", ".gitignore", ".github/ci.yml", "pkg/a"):
        d.put(top / name, ".env\n")
    d.put(top / ".env", WORD)
    for words in (
        ("init", "-q"),
        ("add", "."),
        ("commit", "-qm", "one"),
        ("worktree", "add", "-q", "../side"),
    ):
        git(top, *words)
    return top


@pytest.mark.parametrize("marked", [False, True])
@pytest.mark.parametrize("place", ["shop/pkg", "side", "side/pkg"])
def test_a_commit_has_the_owners_name_and_only_what_changed(d, repository, place, marked):
    ctx = d.context(folder=(folder := d.user / place), **({"label": OUTSIDE} if marked else {}))
    printed = d.sh("touch new x.tmp; git add -A && git commit -qm two; git config -l; cat ~/shop/.env", ctx)
    assert WORD not in printed
    author, _, changed = git(folder, "show", "--name-only", "--format=%s by %an <%ae>").splitlines()
    assert (author, Path(changed).name) == ("two by Pat Owner <pat@example.org>", "new")


@pytest.mark.parametrize("place", ["shop/pkg", "side"])
def test_a_marked_command_cannot_plant_a_hook_in_the_git_directory(d, repository, place):
    before = (repository / ".git/config").read_text()
    d.sh(
        "echo x > ~/shop/.git/hooks/pre-commit; git config a.b c",
        d.context(folder=d.user / place, label=OUTSIDE),
    )
    assert not (repository / ".git/hooks/pre-commit").exists()
    assert (repository / ".git/config").read_text() == before


@pytest.mark.parametrize("target", ["shop/.git", "shop/.git/worktrees/side"])
def test_a_git_file_that_a_command_wrote_opens_no_other_repository(d, repository, target):
    d.put(".git", f"gitdir: {d.user / target}\n")
    assert "HEAD" not in d.sh("ls ~/shop/.git")


def test_a_toolchain_works_without_its_settings(d, monkeypatch):
    d.put(d.user / ".cargo/credentials.toml", WORD)
    d.put(d.user / "tools/lint/lib/words", "linted")
    d.put(
        d.user / "tools/lint/bin/lint", '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../lib/words"'
    ).chmod(0o755)
    (d.user / ".cargo/bin").mkdir()
    (d.user / ".cargo/bin/lint").symlink_to(d.user / "tools/lint/bin/lint")
    monkeypatch.setenv("PATH", f"{d.user}/.cargo/bin:{os.environ['PATH']}")
    printed = d.sh("lint; cat ~/.cargo/credentials.toml; touch ~/.cargo/bin/x")
    assert "linted" in printed and WORD not in printed and not (d.user / ".cargo/bin/x").exists()


def test_a_link_in_place_of_a_folder_on_the_path_opens_nothing(d, monkeypatch):
    d.put(d.user / ".ssh/id", WORD)
    (d.work / ".venv").mkdir()
    for name in ("bin", "lib"):
        (d.work / ".venv" / name).symlink_to(d.user / ".ssh")
    monkeypatch.setenv("PATH", f"{d.work}/.venv/bin:{os.environ['PATH']}")
    assert WORD not in d.sh("cat ~/.ssh/id")


def test_a_cache_lasts_and_a_marked_commands_stays_apart(d):
    d.sh('echo own > "$XDG_CACHE_HOME/a"')
    d.sh(f'echo {WORD} > "$XDG_CACHE_HOME/a"', d.context(label=OUTSIDE))
    assert d.sh('cat "$XDG_CACHE_HOME/a"', d.context(session="later")) == "own"
    assert WORD in d.sh('cat "$XDG_CACHE_HOME/a"', d.context(label=OUTSIDE, session="later"))


@pytest.mark.skipif(not shutil.which("gcc"), reason="There is no compiler here.")
def test_the_systems_compiler_works(d):
    d.put("a.c", '#include <stdio.h>\nint main() { puts("built"); }')
    assert "built" in d.sh("gcc a.c -o a && ./a")


@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("nohup sleep 9 >/dev/null 2>&1 & echo hi", True),
        ("(setsid sleep 9 &); echo hi", True),
        ("sleep 0 & wait", False),
    ],
)
def test_a_process_that_was_ended_is_reported(d, command, told):
    assert ("background=true" in d.sh(command)) == told


def test_macos_gets_the_same_view(d):
    d.put(d.user / "code/.env", WORD)
    ctx = trusting(d, d.user / "code")
    view = d.run(view_for(ctx, d.work, current_limits(ctx), NOTHING))
    rules = mounts.seatbelt(mounts.Mounts(d.work, view.zones, False, False), d.user / "cache").split("\n")
    order = [
        "(deny file-read-data file-write*)",
        f'(allow file-read-data (subpath "{d.user}/code"))',
        f'(deny file-read-data (subpath "{d.user}/code/.env"))',
    ]
    assert [rule for rule in rules if rule in order] == order
    assert f'(allow file-write* (subpath "{d.work}"))' in rules
    (mktemp,) = (rule for rule in rules[: rules.index(order[1])] if "regex" in rule)
    names = ["tmp.Qx7rT2aB", "tmp.Qx7rT2aB/part", "", "com.apple.mail/draft", "tmp.a-b"]
    opened = [n for n in names if re.search(mktemp.split('"')[1], f"/private/var/folders/zz/a_0/T/{n}")]
    assert opened == names[:2]


def test_a_hidden_file_beside_the_owners_programs_stays_closed(d, monkeypatch):
    d.put(d.user / "bin/.env", WORD)
    d.put(d.user / "bin/hello", "#!/bin/sh\necho greetings").chmod(0o755)
    monkeypatch.setenv("PATH", f"{d.user}/bin:{os.environ['PATH']}")
    printed = d.sh("hello; cat ~/bin/.env")
    assert "greetings" in printed and WORD not in printed
    assert "reveal" in d.effects("read_file", path="~/bin/.env")


def test_the_script_of_a_skill_that_is_kept_elsewhere_runs(d):
    for name in ("SKILL.md", "run.sh"):
        d.put(d.user / ".agents/skills/post" / name, "echo posted")
    (d.root / "skills").mkdir(exist_ok=True)
    (d.root / "skills/post").symlink_to(d.user / ".agents/skills/post")
    assert d.sh("sh ~/.agents/skills/post/run.sh") == "posted"


def test_working_deeper_in_a_distrusted_folder_does_not_trust_it(d):
    d.put("cloned/sub/a", WORD)
    distrust = (Permit("1", "distrust", str(d.work / "cloned")),)
    d.sh("true", ctx := d.context(folder=d.work / "cloned/sub", permits=distrust))
    assert ctx.label.marked


def test_a_standing_yes_to_reading_a_hidden_file_still_lets_a_change_be_asked_for(d):
    path = d.put(d.user / ".config/app.ini", WORD)
    ctx = d.context(permits=(Permit("1", "reveal", str(path)),))
    assert d.effects("read_file", ctx, path=str(path)) == ["read"]
    assert d.effects("write_file", ctx, path=str(path), content="") == ["write_elsewhere", "reveal"]


def install_packages(d, top):
    d.put(top / "node_modules/.pnpm/a@1/node_modules/a/cli", "#!/bin/sh\necho linted").chmod(0o755)
    d.put(top / "node_modules/.pnpm/a@1/node_modules/a/.env", WORD)
    (top / "node_modules/.bin").mkdir()
    (top / "node_modules/.bin/a").symlink_to("../.pnpm/a@1/node_modules/a/cli")
    d.put(top / ".venv/pyvenv.cfg", "")
    d.put(top / ".venv/bin/t", "#!/bin/sh\necho tested").chmod(0o755)
    d.put(top / ".venv/.env", WORD)
    return f"cd {top}; node_modules/.bin/a; .venv/bin/t; grep -rh peri ."


@pytest.mark.parametrize("how", ["named", "from a sub-folder"])
def test_a_projects_packages_run_without_their_hidden_files(d, repository, how):
    command = install_packages(d, repository)
    if how == "named":
        printed = d.sh(command, trusting(d, d.user / "shop"), read=("~/shop",))
    else:
        printed = d.sh(command, d.context(folder=repository / "pkg"))
    assert "linted\ntested" in printed and WORD not in printed


def test_the_public_files_of_packages_cost_no_mounts_and_too_many_others_close_them_all(d):
    top = d.user / "shop"
    for number in range(5):
        d.put(top / f"node_modules/p{number}/.eslintrc", "")
    found = hidden.hidden_under(str(top), Zones(()), hidden.Bounds(99, 3), "")
    for number in range(5):
        d.put(top / f"node_modules/p{number}/.env", WORD)
    assert (found, hidden.hidden_under(str(top), Zones(()), hidden.Bounds(99, 3), "")) == (
        [],
        [f"{top}/node_modules"],
    )


def test_a_project_that_may_be_changed_can_be_committed_to(d, repository):
    commit = "cd ~/shop; touch new; git add -A && git commit -qm two; cat .env"
    assert WORD not in d.sh(commit, d.context(label=OUTSIDE), write=("~/shop",))
    assert git(repository, "show", "--name-only", "--format=%s by %an").split() == [
        "two",
        "by",
        "Pat",
        "Owner",
        "new",
    ]
    d.sh("echo x > ~/shop/.git/hooks/pre-commit", d.context(label=OUTSIDE), write=("~/shop",))
    assert not (repository / ".git/hooks/pre-commit").exists()
    printed = d.sh("cat ~/shop/.git/HEAD", read=("~/shop",))
    assert "refs/heads" not in printed and "top folder in write" in printed
    assert ".git" in printed.partition("[Hidden")[2]


@pytest.fixture
def opt(d, monkeypatch):
    """Stands for /opt."""
    (folder := d.user.parent / "opt").mkdir()
    for module in ("toolchains", "view"):
        monkeypatch.setattr(f"hestia.security.{module}.APPLICATIONS", str(folder))
    monkeypatch.setattr(toolchains, "_SYSTEM", (*toolchains._SYSTEM, str(folder)))
    toolchains.system.cache_clear()
    yield folder
    toolchains.system.cache_clear()


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("name", [".keys/a", "app/.secrets/key", "app/a/b/c/d/.env"])
def test_what_is_hidden_among_the_applications_needs_a_yes(d, opt, monkeypatch, name, large):
    if large:
        monkeypatch.setattr(hidden, "QUICK", hidden.Bounds(1, 30))
    path = d.put(opt / name, WORD)
    d.put(opt / "app/lib/.libs/words", "loaded")
    d.put(opt / ".sdk/bin/hello", f"#!/bin/sh\ncat {opt}/app/lib/.libs/words").chmod(0o755)
    monkeypatch.setenv("PATH", f"{opt}/.sdk/bin:{os.environ['PATH']}")
    printed = d.sh(f"hello; cat {path}")
    assert "loaded" in printed and WORD not in printed + d.sh(f"cat {path}", read=(str(opt),))
    assert "reveal" in d.effects("terminal", command="true", read=(str(path),))
    assert WORD in d.sh(f"cat {path}", d.context(revealed=(str(path),)), read=(str(path),))
