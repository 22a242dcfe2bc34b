"""Tools for dealing with the owner: asking, and having nothing to say."""

from hestia.app.actions import MODEL, Context, Question, action
from hestia.core.grants import READ
from hestia.lib.errors import Refused


@action("clarify", [READ], callers=MODEL, offered=lambda context: not context.grant.public)
async def clarify(context: Context, question: str, choices: tuple[str, ...] = ()) -> str:
    """Ask the owner one question, and wait."""
    if not question.strip():
        raise Refused('question is empty. Call clarify(question="Which day do you mean?").')
    raise Question("\n".join([question.strip(), *(f"{n}. {choice}" for n, choice in enumerate(choices, 1))]))


@action("stay_quiet", [READ], callers=MODEL, offered=lambda context: context.grant.job is not None)
async def stay_quiet(context: Context) -> str:
    """Call this when the job has nothing to report. The owner is then sent nothing."""
    return "Nothing will be sent. End with a short reply."


@action("job_failed", [READ], callers=MODEL, offered=lambda context: context.grant.job is not None)
async def job_failed(context: Context) -> str:
    """Call this when you cannot do what the job asks. The run then counts as failed."""
    return "It counts as failed. End with the cause, and what would mend it."
