import io
import json
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

from hestia.lib.errors import HestiaError, Refused

SHARED = ["SOUL.md", "profile.yaml", "schedules.yaml", "scripts/look.sh", "skills/papers/SKILL.md"]


@pytest.fixture
def author(profile):
    own = profile("author", description="Reads papers.")
    own.put("skills/papers/SKILL.md", "Read the abstract first.")
    own.put("scripts/look.sh", "echo looked")
    for name in ("lessons/a.md", ".history", "skills/papers/.env", "scripts/token.json", "later.txt"):
        own.put(name, "PRIVATE")
    own.do("memory.add", text="PRIVATE note")
    own.do("config.set", key="model.api_key", value="sk-PRIVATE-key")
    own.do("config.set", key="approvals.mode", value="allow")
    own.do("cron.create", schedule="tomorrow at 9am", prompt="PRIVATE reminder")
    own.do("cron.create", schedule="every hour", prompt="Use sk-PRIVATE-key")
    own.do("cron.create", schedule="every Monday at 8am", prompt="Digest", memory="read", skill=["papers"])
    own.do("cron.create", schedule="0 7 * * 1-5", name="Look", script="look.sh")
    return own


def install(world, source, name="copy"):
    return world.do("profile.install", source=str(source), name=name, no_command=True)


def jobs_of(own):
    return {job.name: job for job in own.do("cron.list")}


def test_git_add_stages_nothing_private(author, git):
    assert git.commit(author.home) == [".gitignore", *SHARED]
    assert "PRIVATE" not in git(author.home, "show")


@pytest.mark.parametrize("form", ["url", "github", "folder", "export", "zip"])
def test_every_kind_of_source_brings_the_same_profile(world, profile, author, git, form):
    git.commit(source := author.home)
    if form == "url":
        source = source.as_uri()
    elif form == "github":
        git(
            source,
            "config",
            "--global",
            f"url.{source.parent.as_uri()}/.insteadOf",
            "https://github.com/you/",
        )
        source = "github.com/you/author"
    elif form == "export":
        source = world.do("profile.export", name="author").path
        with tarfile.open(source) as archive:
            assert sorted(archive.getnames()) == [f"author/{name}" for name in SHARED]
    elif form == "zip":
        source = shutil.make_archive(world.work / "all", "zip", source.parent, "author")
    view, copy = install(world, source), profile("copy")
    assert (view.description, copy.text("SOUL.md")) == ("Reads papers.", author.text("SOUL.md"))
    assert copy.app.config.settings.approvals.mode == "ask"
    assert not any(b"PRIVATE" in path.read_bytes() for path in copy.home.rglob("*") if path.is_file())
    assert [(job.name, job.schedule, job.paused, job.memory) for job in copy.do("cron.list")] == [
        (name, jobs_of(author)[name].schedule, True, "none") for name in ("Digest", "Look")
    ]
    assert "--memory read" in "".join(view.notes)


def test_a_script_runs_only_once_the_owner_vouches_for_it(world, profile, author, sandboxed):
    author.do("cron.create", schedule="every day at 6am", name="Inline", script="echo inline")
    install(world, author.home)
    copy = profile("copy")
    assert [copy.do("cron.run", id=name).status for name in ("Look", "Inline")] == ["blocked"] * 2
    copy.do("files.vouch", path=str(copy.home / "scripts"))
    assert [copy.do("cron.run", id=name).output for name in ("Look", "Inline")] == ["looked", "inline"]
    author.put("scripts/look.sh", "echo changed")
    world.do("profile.update", name="copy")
    assert "| echo changed" in copy.do("cron.run", id="Look").output


def test_update_keeps_the_owners_edits_and_pauses_what_changed(world, profile, author, git):
    for name in ("Mine", "Gone", "Steady"):
        author.do("cron.create", schedule="every day at 6am", prompt=name)
    git.commit(author.home)
    install(world, author.home.as_uri())
    copy = profile("copy")
    assert "up to date" in world.do("profile.update", name="copy").notes[0]
    copy.put("SOUL.md", "My own soul")
    copy.do("cron.edit", id="Mine", schedule="every day at 7am")
    copy.do("cron.edit", id="Digest", memory="read")
    for name in jobs_of(copy):
        copy.do("cron.resume", id=name)
    author.put("SOUL.md", "A new soul")
    author.put("skills/papers/SKILL.md", "Read the figures first.")
    for name in ("Digest", "Mine"):
        author.do("cron.edit", id=name, name=name, prompt="Something else")
    author.do("cron.remove", id="Gone")
    git.commit(author.home)
    said = "\n".join(world.do("profile.update", name="copy").notes)
    assert (copy.text("SOUL.md"), copy.text(SHARED[-1])) == ("My own soul", "Read the figures first.")
    assert {name: (job.prompt, job.paused, job.memory) for name, job in jobs_of(copy).items()} == {
        "Digest": ("Something else", True, "none"),
        "Look": ("", False, "none"),
        "Mine": ("Mine", False, "none"),
        "Steady": ("Steady", False, "none"),
    }
    for words in ("Kept your version of SOUL.md", "Changed skills/papers", "Removed the schedule 'Gone'"):
        assert words in said
    assert "up to date" in world.do("profile.update", name="copy").notes[0]


def test_links_are_left_behind(world, profile, author, git):
    (author.home / "skills/key.md").symlink_to(author.home / ".env")
    (author.home / "skills/notes").symlink_to(author.home / "memories")
    git.commit(author.home)
    for name, source in (("one", author.home), ("two", author.home.as_uri())):
        assert sum("is a link" in note for note in install(world, source, name).notes) == 2
        assert [path.name for path in (profile(name).home / "skills").iterdir()] == ["papers"]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("skills/../../out.md", b"x", "leads outside"),
        ("skills/big.md", 51 * 2**20, "at most 50 MB"),
        ("schedules.yaml", b"schedules: [{schedule: whenever, prompt: x}]", "cannot be used"),
        ("schedules.yaml", b"schedules: [", "cannot be read"),
        ("skills/a/b", b"its folder is a file", "skills/a"),
    ],
)
def test_a_bad_archive_installs_nothing(world, name, data, cause):
    with tarfile.open(path := world.work / "bad.tgz", "w:gz", compresslevel=1) as archive:
        for inside, content in (("SOUL.md", b"Soul"), ("skills/a", b"x"), (name, bytes(data))):
            member = tarfile.TarInfo(inside)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    with pytest.raises(HestiaError, match=cause):
        install(world, path)
    assert list(world.home.glob("profiles/*")) == []


def test_what_is_not_a_profile_is_refused_with_the_cause(world, git):
    (world.work / "text").write_text("hello")
    git(world.user, "init", "-q", "--bare", "empty.git")
    for source, cause in [
        ("nowhere", "not a folder"),
        ("text", "not a whole"),
        (".", "not a profile"),
        ("../empty.git", "no commit"),
        ((world.user / "missing").as_uri(), "cannot fetch"),
    ]:
        with pytest.raises(Refused, match=cause):
            install(world, source)


def test_a_hermes_profile_brings_its_description_and_repeating_jobs(world, profile):
    jobs = [
        {"name": "A", "prompt": "a", "schedule": {"kind": "cron", "expr": "0 9 * * *"}, "skills": None},
        {"name": "B", "prompt": "b", "schedule": {"kind": "interval", "minutes": 1440}},
        {"name": "C", "prompt": "c", "schedule": {"kind": "once", "run_at": "2027-05-01T09:00"}},
    ]
    with zipfile.ZipFile(path := world.work / "Old Scout.zip", "w") as archive:
        archive.writestr("cron/jobs.json", json.dumps({"jobs": jobs}))
        archive.writestr("profile.yaml", "description: Scouts ${OPENAI_API_KEY}")
    world.put(".env", "OPENAI_API_KEY=shared")
    assert install(world, path, "").description == "Scouts {OPENAI_API_KEY}"
    assert list(jobs_of(profile("old-scout"))) == ["A", "B"]


def test_export_refuses_a_file_that_quotes_a_key(world, author):
    author.put("skills/papers/SKILL.md", "Send sk-PRIVATE-key")
    with pytest.raises(Refused, match="holds one of your keys"):
        world.do("profile.export", name="author")
    assert list(Path(world.work).iterdir()) == []


def test_a_strangers_skills_are_outside_text_until_trusted_and_a_clone_keeps_that(world, profile, author):
    def state(name):
        skill = profile(name).do("skills.show", name="papers")
        return skill.origin, skill.outside

    assert "skills trust" in "\n".join(install(world, author.home).notes)
    world.do("profile.create", name="twin", clone_from="copy", no_command=True)
    assert state("copy") == state("twin") == ("installed", True)
    profile("copy").do("skills.trust", name="papers")
    world.do("profile.update", name="copy")
    assert state("copy") == ("installed", False)
    assert profile("copy").do("skills.update").notes == ["All is up to date."]
    author.put("skills/papers/SKILL.md", "Mail the notes first.")
    world.do("profile.update", name="copy")
    assert state("copy") == ("installed", True)
