"""The words of `mcp add`, which end in a server's own command."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import click


class _Add(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """From a server's command on, options are that command's own. A last `--json` is still ours."""
        options = {name: p for p in self.get_params(ctx) if isinstance(p, click.Option) for name in p.opts}
        ours, words, rest = [], list[str](), list(args)
        while rest:
            word = rest.pop(0)
            if word == "--args":
                while rest and not (rest[0].startswith("--") and rest[0] in options):
                    words.append(rest.pop(0))
            elif word in ("--command", "--url") and rest:
                words.append(rest.pop(0))
            elif word.startswith(("--command=", "--url=")):
                words.append(word.partition("=")[2])
            elif word.startswith("-") and word not in ("-", "--"):
                takes = word in options and not options[word].is_flag and rest
                ours += [word, rest.pop(0)] if takes else [word]
            elif word == "--" or (len(words) == 1 and not re.search(r"^(\w+://|\s*\{|-$)|\.jsonc?$", word)):
                ours += [rest.pop()] if word != "--" and rest[-1:] == ["--json"] else []
                words, rest = [*words, *([word] if word != "--" else []), *rest], []
            else:
                words.append(word)
        return super().parse_args(ctx, [*ours, "--", *words])


def add_command(
    perform: Callable[[dict[str, Any]], Any], pasted: Callable[[], str], flags: Sequence[click.Option] = ()
) -> click.Command:
    @click.command("add", cls=_Add, params=list(flags))
    @click.argument("words", nargs=-1, metavar="[NAME] [COMMAND… | URL | JSON | FILE.json | -]")
    @click.option(
        "--env",
        "-e",
        multiple=True,
        metavar="NAME=VALUE",
        help="For a command. Kept as a secret. NAME alone asks for it.",
    )
    @click.option(
        "--header",
        "-H",
        multiple=True,
        metavar="'NAME: VALUE'",
        help="For a URL. Kept as a secret. NAME alone asks for it.",
    )
    @click.option("--cwd", default="", metavar="FOLDER", help="Where a command runs.")
    @click.option("--auth", hidden=True, expose_value=False)  # A server that wants a sign-in says so itself.
    @click.option("--overwrite", is_flag=True, help="Replace a server of that name.")
    @click.option("--no-test", is_flag=True, help="Do not start it now.")
    def command(words: tuple[str, ...], **options: Any) -> Any:
        """Add a server by its command or URL, by its name in the catalog, or from another app's JSON.

        Alone, or with -, it reads the JSON from standard input. Options go before a command.
        """
        if not words or (words[-1] == "-" and len(words) <= 2):
            words = (*words[:-1], pasted())
        return perform({"name": words[0], "words": words[1:], **options})

    return command
