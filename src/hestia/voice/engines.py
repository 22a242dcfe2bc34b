"""The engines that hear and speak, and which of them the settings choose."""

from importlib.util import find_spec
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from hestia.config.config import Config
from hestia.lib.errors import Refused
from hestia.lib.extras import require

Way = Literal["stt", "tts"]
EXTRAS = {
    "realtime": ("aiohttp",),
    "voice": ("av", "numpy", "sounddevice"),
    "piper": ("piper",),
    "edge": ("edge_tts",),
}


class Engine(Struct, frozen=True):
    label: str
    format: str
    """The function that drives it. Services that share a wire format share one."""
    model: str = ""
    voice: str = ""
    url: str = ""
    key: str = ""
    """The name of its secret. In a chosen engine, the value."""
    usd: float = 0
    """A cautious guess for a minute heard, or a thousand characters spoken."""
    extra: str = ""
    packages: tuple[str, ...] = ()
    """Libraries whose pins clash with Hestia's, and so are installed beside the models."""
    language: str = ""
    portal: bool = False
    """It takes the sign-in to Nous Portal in place of a key."""
    older: str = ""
    """The model to ask for if the service refuses its default, as one that passes on only some models may."""

    @property
    def local(self) -> bool:
        return self.format in ("whisper", "piper", "neutts")

    def wrong_key(self) -> Refused:
        return Refused(f"{self.label} does not accept the key. `hestia secrets set` changes it.")


REALTIME = "gpt-realtime"
"""How the names of the models on OpenAI's Realtime API begin."""
_OPENAI = "https://api.openai.com/v1"
_NOUS = "https://openai-audio-gateway.nousresearch.com/v1"
_SPEECH_MODEL = "gpt-4o-mini-tts"
"""The name that other servers take at `/audio/speech`, which OpenAI itself closes on 2027-01-06."""
ENGINES: dict[Way, dict[str, Engine]] = {
    "stt": {
        "whisper": Engine("Whisper", "whisper", "base", packages=("faster_whisper>=1.2", "safetensors>=0.4")),
        "groq": Engine(
            label="Groq",
            format="form",
            model="whisper-large-v3-turbo",
            voice="",
            url="https://api.groq.com/openai/v1",
            key="GROQ_API_KEY",
            usd=0.004,
        ),
        "openai": Engine(
            label="OpenAI",
            format="form",
            model="gpt-transcribe",
            voice="",
            url=_OPENAI,
            key="OPENAI_API_KEY",
            usd=0.01,
        ),
        "mistral": Engine(
            label="Mistral",
            format="form",
            model="voxtral-mini-latest",
            voice="",
            url="https://api.mistral.ai/v1",
            key="MISTRAL_API_KEY",
            usd=0.006,
        ),
        "xai": Engine(
            label="xAI",
            format="xai",
            model="",
            voice="",
            url="https://api.x.ai/v1",
            key="XAI_API_KEY",
            usd=0.006,
        ),
        "nous": Engine(
            label="Nous",
            format="form",
            model="gpt-transcribe",
            url=_NOUS,
            usd=0.01,
            portal=True,
            older="gpt-4o-mini-transcribe",  # OpenAI closes it on 2027-02-26.
        ),
    },
    "tts": {
        "piper": Engine("Piper", "piper", voice="en_US-ljspeech-medium", extra="piper"),
        "edge": Engine("Edge", "edge", voice="en-US-EmmaMultilingualNeural", extra="edge"),
        "elevenlabs": Engine(
            label="ElevenLabs",
            format="elevenlabs",
            model="eleven_flash_v2_5",
            voice="JBFqnCBsd6RMkjVDRZzb",
            url="https://api.elevenlabs.io/v1",
            key="ELEVENLABS_API_KEY",
            usd=0.15,
        ),
        "openai": Engine(
            label="OpenAI",
            format="openai",
            model="gpt-realtime-2.1-mini",
            voice="alloy",
            url=_OPENAI,
            key="OPENAI_API_KEY",
            usd=0.06,
            extra="realtime",
        ),
        "neutts": Engine("NeuTTS", "neutts", "neuphonic/neutts-2e", "emily", packages=("neutts>=1.4",)),
        "minimax": Engine(
            label="MiniMax",
            format="minimax",
            model="speech-2.8-turbo",
            voice="English_Graceful_Lady",
            url="https://api.minimax.io/v1",
            key="MINIMAX_API_KEY",
            usd=0.1,
        ),
        "nous": Engine("Nous", "openai", _SPEECH_MODEL, "alloy", _NOUS, usd=0.03, portal=True),
    },
}


def chosen(config: Config, way: Way) -> Engine:
    """The row with the owner's settings and key in it. Raises Refused or Missing, which name the remedy."""
    voice, command = config.settings.voice, config.home.command
    settings = voice.stt if way == "stt" else voice.tts
    if not settings.provider:
        raise Refused(f"Voice is not set up. Run `{command} voice setup`.")
    if (row := ENGINES[way].get(settings.provider.lower())) is None:
        raise Refused(
            f"voice.{way}.provider is {settings.provider!r}. Use one of: {', '.join(ENGINES[way])}."
        )
    if row.format == "openai" and settings.base_url and not str(settings.model).startswith(REALTIME):
        row = replace(row, model=_SPEECH_MODEL, extra="")
    for extra in filter(None, ("voice", row.extra)):
        require(extra, row.label, *EXTRAS[extra])
    # A service's key is not for any other server that speaks its format.
    key = settings.api_key or (row.key and not settings.base_url and config.secret(row.key)) or ""
    if row.key and not (key or settings.base_url):
        raise Refused(f"{row.label} needs a key. Run `{command} secrets set {row.key}`.")
    if row.portal:
        from hestia.models import portal

        if not portal.has_sign_in(config.home):
            raise Refused(f"{row.label} needs the sign-in to Nous Portal. {portal.AGAIN}")
    return replace(
        row,
        model=settings.model or row.model,
        older="" if settings.model else row.older,
        voice=settings.voice or row.voice,
        key=key.strip(),
        url=(settings.base_url or row.url).rstrip("/"),
        language=settings.language or "",
        usd=row.usd if settings.price_usd is None else settings.price_usd,
    )


def missing_extras(*rows: Engine) -> list[str]:
    wanted = dict.fromkeys(filter(None, ("voice", *(row.extra for row in rows))))
    return [extra for extra in wanted if not all(map(find_spec, EXTRAS[extra]))]
