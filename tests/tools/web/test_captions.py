"""A video's captions, from a page's track and from a stand-in for YouTube."""

import io
import json

import pytest
import requests

from hestia.lib.errors import HestiaError
from hestia.tools.web.captions import of_youtube, youtube_id

TRACK = (
    "WEBVTT\r\n\r\nNOTE not said\r\n\r\n1\r\n00:01.000 --> 00:03.000 align:start\r\n<v Host>Wedge the <b>clay</b>\r\n"
    "well &amp; long.\r\n\r\n01:02:05.000 --> 01:02:07.000\r\nFertig, schön.\r\n"
)


def test_a_pages_track_comes_with_it(web, site):
    site.pages["/talk"] = (
        '<h1>Talk</h1><video><track kind="chapters" src="no.vtt"><track src="/en.vtt"></video>'
    )
    site.pages["/en.vtt"] = TRACK
    text = web.use("web_extract", url=f"{site.url}/talk")
    assert text.endswith("[0:00] Host: Wedge the clay well & long.\n[62:00] Fertig, schön.")
    del site.pages["/en.vtt"]
    assert "could not be read. It answered with HTTP 404" in web.use("web_extract", url=f"{site.url}/talk")


@pytest.mark.parametrize(
    ("url", "found"),
    [
        ("https://www.youtube.com/watch?t=3&v=abcdefghij_", True),
        ("https://youtu.be/abcdefghij_?si=x", True),
        ("https://m.youtube.com/shorts/abcdefghij_", True),
        (
            "https://consent.youtube.com/m?continue=https%3A%2F%2Fwww.youtube.com%2Fwatch%3Fv%3Dabcdefghij_",
            True,
        ),
        ("https://youtube.com.example.org/watch?v=abcdefghij_", False),
        ("https://www.youtube.com/feed/trending", False),
    ],
)
def test_a_videos_address(url, found):
    assert youtube_id(url) == ("abcdefghij_" if found else "")


class YouTube(requests.adapters.BaseAdapter):
    def __init__(self, tracks):
        self.player = {"playabilityStatus": {"status": "OK"}}
        self.player |= (
            {"captions": {"playerCaptionsTracklistRenderer": {"captionTracks": tracks}}} if tracks else {}
        )

    def send(self, request, **_):
        bodies = {
            "/watch": '"INNERTUBE_API_KEY": "k"',
            "/youtubei": json.dumps(self.player),
            "/timedtext": '<transcript><text start="61.5" dur="2">Hallo</text></transcript>',
        }
        response = requests.Response()
        response.status_code = 200
        response.raw = io.BytesIO(next(body for path, body in bodies.items() if path in request.url).encode())
        return response


def test_youtubes_captions_in_whatever_language_it_has():
    track = {"baseUrl": "https://www.youtube.com/timedtext?v=1", "name": {"runs": [{"text": "Deutsch"}]}}
    (session := requests.Session()).mount("https://", YouTube([track | {"languageCode": "de"}]))
    assert of_youtube("abcdefghij_", session) == [(61.5, "Hallo")]
    session.mount("https://", YouTube([]))
    with pytest.raises(HestiaError, match="TranscriptsDisabled"):
        of_youtube("abcdefghij_", session)
