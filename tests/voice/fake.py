"""The remote engines' endpoints, which take only what their specifications list."""

import numpy as np
from aiohttp import web

from hestia.voice import sound
from tests.gateway.channels.loopback import Loopback

KEY = "voice-key-for-tests"


def syllables(seconds=1.0):
    """A tone that comes and goes as speech does."""
    time = np.arange(int(16_000 * seconds)) / 16_000
    return (8000 * np.sin(1500 * time) * (np.sin(25 * time) > 0)).astype(np.int16).tobytes()


def note(seconds=1.0):
    return sound.as_opus(syllables(seconds), 16_000)


class FakeSpeech(Loopback):
    def __init__(self):
        super().__init__()
        self.words, self.heard, self.said, self.seconds = "call the dentist", [], [], 0.3
        self.closed_models = ()

    def settings(self, stt="groq", tts="openai", key=KEY):
        both = {"base_url": self.url, "api_key": key}
        return {"stt": {"provider": stt} | both, "tts": {"provider": tts} | both}

    async def handle(self, request):
        eleven = request.path.startswith("/text-to-speech/")
        header, wanted = ("xi-api-key", KEY) if eleven else ("authorization", f"Bearer {KEY}")
        if request.headers.get(header) != wanted:
            return web.json_response({"error": "bad key"}, status=401)
        assert request.method == "POST"
        if request.path in ("/audio/transcriptions", "/stt"):
            form = await request.post()
            assert set(form) - {"language"} == ({"file"} if request.path == "/stt" else {"file", "model"})
            if form.get("model") in self.closed_models:
                form["file"].file.close()
                return web.json_response({"error": {"message": "Unsupported model"}}, status=400)
            assert request.path != "/stt" or list(form)[-1] == "file"
            with form["file"].file as file:
                assert file.read(4) == b"RIFF" and form["file"].filename.endswith(".wav")
            self.heard.append(request.path)
            return web.json_response({"text": self.words})
        body, audio = await request.json(), sound.as_wav(syllables(self.seconds), 16_000)
        self.said.append(body.get("input") or body["text"])
        if request.path == "/t2a_v2":
            assert body.keys() == {"model", "text", "stream", "voice_setting", "audio_setting"}
            assert body["voice_setting"]["voice_id"] and body["stream"] is False
            return web.json_response({"data": {"audio": audio.hex()}, "base_resp": {"status_code": 0}})
        if eleven:
            assert body.keys() == {"text", "model_id"} and request.query.keys() == {"output_format"}
        else:
            assert request.path == "/audio/speech" and len(body["input"]) <= 4096
            assert body.keys() == {"model", "voice", "input", "response_format"}
        return web.Response(body=audio)
