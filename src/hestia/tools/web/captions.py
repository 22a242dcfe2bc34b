"""What is said in a video: YouTube's captions, or the caption track that a page names."""

import asyncio
import re
from collections.abc import Iterable, Iterator
from html import unescape
from importlib.util import find_spec
from typing import Any
from urllib.parse import parse_qs, urljoin, urlsplit

from hestia.lib.errors import HestiaError
from hestia.lib.network import authorities
from hestia.security.addresses import Ban, web_address
from hestia.tools.web.download import Download, download
from hestia.tools.web.route import proxy_to

_MAX_BYTES = 4 * 2**20
_SECONDS = 15
_TRACK = re.compile(
    r"(?i)<track\b(?![^>]*\bkind=.?(?:chapters|metadata))[^>]{0,500}?\bsrc=[\"']?([^\"'\s>]+)"
)
_CUE = re.compile(r"(?m)^(?:(\d+):)?(\d\d):(\d\d)[.,]\d+ +-->.*\n((?:.+\n?)+)")


async def captions_of(got: Download, ban: Ban) -> str:
    """Empty for a page with no video. Otherwise the captions, or why there are none."""
    try:
        if video := youtube_id(got.url):
            cues = await asyncio.wait_for(asyncio.to_thread(of_youtube, video, _session()), _SECONDS)
        elif "html" in got.media_type and (track := _TRACK.search(got.data.decode("latin-1"))):
            file = await download(web_address(urljoin(got.url, unescape(track[1]))), ban, _MAX_BYTES)
            cues = list(_of_a_track(file.data.decode(errors="replace").replace("\r\n", "\n")))
        else:
            return ""
    except (HestiaError, TimeoutError) as error:
        return f"[The video's captions could not be read. {error}]"
    return "\n".join(["## The video's captions", *_by_the_minute(cues)])


def youtube_id(url: str) -> str:
    parts = urlsplit(url)
    if not re.fullmatch(r"(\w+\.)?youtube(-nocookie)?\.com|youtu\.be", parts.hostname or ""):
        return ""
    if parts.hostname == "consent.youtube.com":
        return youtube_id(parse_qs(parts.query).get("continue", [""])[0])
    given = parse_qs(parts.query).get("v", [re.sub(r"^/((shorts|embed|live)/)?", "", parts.path)])[0]
    return given if re.fullmatch(r"[\w-]{11}", given) else ""


def _session() -> Any:
    if not find_spec("youtube_transcript_api"):
        raise HestiaError("That needs the extra `web`: hestia extras install web")
    import requests

    session, proxy = requests.Session(), proxy_to("https", "www.youtube.com", 443)
    session.trust_env, session.proxies = False, {"https": proxy} if proxy else {}
    session.verify = next((str(place) for place in authorities() if place.is_file()), True)
    return session


def of_youtube(video: str, session: Any) -> list[tuple[float, str]]:
    """Those that a person wrote come first in its list."""
    from youtube_transcript_api import YouTubeTranscriptApi, YouTubeTranscriptApiException

    try:
        if (first := next(iter(YouTubeTranscriptApi(http_client=session).list(video)), None)) is None:
            raise HestiaError("It has none.")
        return [(snippet.start, snippet.text) for snippet in first.fetch()]
    except (YouTubeTranscriptApiException, OSError, SyntaxError) as error:
        raise HestiaError(f"YouTube did not give them ({type(error).__name__}).") from None


def _of_a_track(text: str) -> Iterator[tuple[float, str]]:
    """WebVTT, or SubRip."""
    for hours, minutes, seconds, words in _CUE.findall(text):
        words = re.sub(r"<[^>]*>", "", re.sub(r"<v(?:\.\S+)? ([^>]+)>", r"\1: ", words))
        yield (int(hours or 0) * 60 + int(minutes)) * 60 + int(seconds), unescape(words)


def _by_the_minute(cues: Iterable[tuple[float, str]]) -> Iterator[str]:
    minutes: dict[int, list[str]] = {}
    for start, words in cues:
        minutes.setdefault(int(start // 60), []).extend(words.split())
    return (f"[{minute}:00] {' '.join(words)}" for minute, words in minutes.items())
