"""What `config.yaml` can say, with the defaults."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=1)]
OWN_MEMORY = "holographic"
MEMORY_OPTIONS = ("url", "space", "model", "embedder")
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
SPACE = "[A-Za-z0-9_-]{1,50}"


class PriceSettings(Struct, frozen=True):
    """In USD per million tokens."""

    input: Annotated[float, Meta(ge=0, le=1e6)] | None = None
    """What a million tokens of input cost."""
    output: Annotated[float, Meta(ge=0, le=1e6)] | None = None
    """What a million tokens of output cost. By default, as much as input."""
    cached: Annotated[float, Meta(ge=0, le=1e6)] | None = None
    """The same for input that is read from the provider's cache."""
    cache_write: Annotated[float, Meta(ge=0, le=1e6)] | None = None
    """The same for input that is written to that cache."""


class ModelPrice(PriceSettings, frozen=True, kw_only=True, omit_defaults=True):
    model: str
    """The model, as `provider:model`."""


class ModelSettings(Struct, frozen=True):
    provider: str | None = None
    """The kind of service, such as `anthropic` or `ollama`. `base_url` alone implies `custom`."""
    base_url: str | None = None
    """The server's address. By default, the provider's own."""
    default: str | None = None
    """The model's plain name. By default, the provider's usual model, or the one that a local server holds."""
    api_key: str | None = None
    """The key, best written as `${NAME}`. `hestia config get` never shows it."""
    context_length: Annotated[int, Meta(ge=512)] | None = None
    """The model's window, in tokens. A smaller window that the server reports wins."""
    format: Literal["chat", "messages", "responses", "ollama"] | None = None
    """The wire format. By default, the provider's, or the one that the address's ending implies."""
    max_tokens: Annotated[int, Meta(ge=16)] | None = None
    """The longest reply, reasoning included. It is held to half of the window."""
    price: PriceSettings = PriceSettings()
    headers: dict[str, str] = {}
    """Sent with every request to this address. Their values are secrets."""
    reasoning_effort: Effort | None = None
    """How much a reasoning model thinks. Left out, the model decides."""
    small: bool | None = None
    """Whether the model gets the short prompt for small models. Left out, its number of parameters decides."""


class AgentSettings(Struct, frozen=True):
    max_turns: Count = 150
    """The most model calls for one message. Six calls in a row that only repeat earlier ones also end a turn."""


class ApprovalSettings(Struct, frozen=True):
    mode: Literal["ask", "allow"] = "ask"
    """`allow` answers yes to every request for approval. The hard limits still hold."""


class TerminalSettings(Struct, frozen=True):
    backend: Literal["local", "docker", "podman", "ssh", "openshell"] = "local"
    """Where the model's commands and scripts run."""
    memory_mb: Annotated[int, Meta(ge=32, le=2**24)] = 4096
    """The most memory that one command may use."""
    max_processes: Annotated[int, Meta(ge=16, le=2**19)] = 1024
    """The most processes that one command may have."""
    max_output_mb: Count = 256
    """The most output that one command may write."""
    docker_image: str = "docker.io/library/python:3.13"
    """The image for `docker` and `podman`. Hestia never pulls it."""
    ssh_host: str | None = None
    """The machine on which `ssh` runs commands."""
    ssh_user: str | None = None
    """The account on that machine. By default, as your ssh settings say."""
    ssh_port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    """Its port. By default, as your ssh settings say."""
    ssh_key: str | None = None
    """The file of the private key to log in with."""
    ssh_config: str | None = None
    """A file to use in place of `~/.ssh/config`."""
    ssh_folder: str = "~/hestia-work"
    """The folder on that machine that holds a working folder for each profile."""
    ssh_sandbox: bool = True
    """With `false`, commands run there without bubblewrap, and each asks first."""
    remote_disposable: bool = False
    """With `true`, the files of `ssh` and `openshell` may be lost: commands there do not ask for having no undo."""


class MemorySettings(Struct, frozen=True):
    memory_enabled: bool = True
    """Whether `MEMORY.md` is used."""
    user_profile_enabled: bool = True
    """Whether `USER.md` is used."""
    memory_char_limit: Count = 2200
    """How many characters of `MEMORY.md` enter the prompt."""
    user_char_limit: Count = 1375
    """How many characters of `USER.md` enter the prompt."""
    turn_char_limit: Count = 2000
    """How many characters of notes, facts, passages, lessons and skills may travel with one message."""
    encoder: bool = True
    """Whether memory and tools are matched by meaning. With `false`, the encoder is neither downloaded nor loaded."""
    provider: str | None = None
    """An outside memory, used beside Hestia's own. Profiles do not inherit it."""
    url: str | None = None
    """The outside memory's address. For `mem0`, that of an OpenAI-compatible model server."""
    space: Annotated[str, Meta(pattern=f"^{SPACE}$")] | None = None
    """The name of this profile's memories there. By default, `hestia` or `hestia-PROFILE`."""
    model: str | None = None
    """For `mem0`: the model that makes memories."""
    embedder: str | None = None
    """For `mem0`: the embedding model. It cannot be changed once there are memories."""
    price_usd: Annotated[float, Meta(ge=0, le=1e9)] | None = None
    """What a search or a stored turn counts for against the caps."""
    prefetch_seconds: Annotated[float, Meta(ge=0.1, le=120)] = 5
    """How long a turn waits for the outside memory's search. `mem0` gets 10 more, to load its library."""

    @property
    def outside(self) -> str:
        """The provider's name, unless that means Hestia's own facts."""
        return "" if self.provider == OWN_MEMORY else self.provider or ""


class GoalSettings(Struct, frozen=True):
    max_turns: Count = 20
    """How many turns a goal takes before it pauses."""


class KanbanSettings(Struct, frozen=True):
    max_workers: Count = 8
    """How many cards and goals run at once. Jobs have as many places again, and plain reminders need none."""


class ClusterSettings(Struct, frozen=True):
    temporal: str | None = None
    """The address of Temporal, as HOST:PORT. Setting it makes this daemon a hub for workers."""
    namespace: str = "default"
    """The Temporal namespace. Use it for one hub only."""
    tls: bool = False
    """Whether to reach Temporal over TLS."""
    lease_seconds: Annotated[float, Meta(ge=2, le=60)] = 30
    """A worker that is silent for so long loses its runs."""


class RoomSettings(Struct, frozen=True):
    max_rounds: Count = 6
    """The most replies that one message of yours can lead to in a room."""


class VaultSettings(Struct, frozen=True):
    path: str | None = None
    """The vault's folder. By default, `vault` in the home."""
    folders: tuple[str, ...] = ()
    """More folders to search, which are never changed."""
    core_char_limit: Count = 2000
    """How many characters of the vault's `core/` enter the prompt."""


class FactSettings(Struct, frozen=True):
    extract: bool = True
    """Whether the daemon takes facts from your messages."""
    extract_after_minutes: Annotated[int, Meta(ge=0)] = 10
    """How long a chat must be quiet before facts are taken from it."""
    reconcile: bool = True
    """Whether the daemon has a model read new facts and notes: for coming events, and for facts that they end."""
    on_request: bool = True
    """Whether, after a brief reply with no tool call, a model checks if you asked to have something remembered."""
    char_limit: Annotated[int, Meta(ge=0)] = 1200
    """How many characters of matching facts go with a message."""


class LearningSettings(Struct, frozen=True):
    enabled: bool = True
    """Whether the daemon reviews conversations for skills and lessons."""
    min_steps: Count = 8
    """How many tool calls for one request make it worth a review."""
    after_minutes: Annotated[int, Meta(ge=0, le=1440)] = 30
    """How long a conversation must be quiet before it is reviewed."""


class AuxiliarySettings(Struct, frozen=True):
    """Cheaper models for side work. One that is not named falls back to `default`, then to the main model."""

    default: str | None = None
    """The model for all side work that has none of its own."""
    compression: str | None = None
    """Summarizes the older part of a long conversation."""
    intent: str | None = None
    """Reads your message without outside text, and follows links. By default it is the conversation's own model."""
    judge: str | None = None
    """Decides whether a goal is done."""
    vision: str | None = None
    """Puts images into words, for a main model that cannot see. It is used only when it is named."""
    title: str | None = None
    """Gives conversations their titles. It is used only when it is named."""
    routing: str | None = None
    """Assigns, writes out and splits cards, and rewords a schedule that is not understood."""
    summary: str | None = None
    """Sums up the hits of a search."""
    facts: str | None = None
    """Takes facts from your messages."""
    learning: str | None = None
    """Reviews conversations for skills and lessons."""
    consolidation: str | None = None
    """Keeps the pages of people, projects and decisions."""
    curator: str | None = None
    """Merges and tidies skills, notes, lessons and facts."""
    brief: str | None = None
    """Writes the morning brief and the reviews."""


class DaySettings(Struct, frozen=True):
    """The morning brief, and the reviews of the day and the week."""

    written: bool = True
    """A model words them, in one call each. Off, the plain version is sent."""
    wishes: str = ""
    """How the model is to word them, as in "In German, and short"."""


class ServerSettings(Struct, frozen=True):
    host: str = "127.0.0.1"
    """The address that the daemon listens on. It is read when the daemon starts."""
    port: Annotated[int, Meta(ge=0, le=65535)] = 9119
    """The daemon's port. With 0, it takes a free one."""
    names: tuple[str, ...] = ()
    """Host names that the daemon is reached by, as behind a proxy. Addresses and its own name need no listing."""


Dollars = Annotated[float, Meta(ge=0, le=1e9)]
Tokens = Annotated[int, Meta(ge=0, le=10**15)]


class BudgetSettings(Struct, frozen=True):
    """Caps in dollars. Those in tokens count only calls to a server of your own that names no price."""

    daily_usd: Dollars = 5
    """What all profiles together may spend in a calendar day."""
    daily_tokens: Tokens = 20_000_000
    """The same, in tokens."""
    monthly_usd: Dollars | None = None
    """What all profiles together may spend in a month."""
    monthly_tokens: Tokens | None = None
    """The same, in tokens."""
    profile_daily_usd: Dollars | None = None
    """What each profile may spend in a day."""
    profile_daily_tokens: Tokens | None = None
    """The same, in tokens."""
    run_usd: Dollars | None = None
    """What one turn, job run, card or goal may spend, with its judge and sub-agents."""
    run_tokens: Tokens | None = None
    """The same, in tokens."""


class CompressionSettings(Struct, frozen=True):
    threshold: Annotated[float, Meta(ge=0.05, le=1)] = 0.5
    """The share of the room for history past which older messages are summarized."""


class ContextSettings(Struct, frozen=True):
    engine: Literal["lcm"] = "lcm"
    """How long conversations are kept within the window. There is only one way."""


class SessionSettings(Struct, frozen=True):
    retention_days: Annotated[int, Meta(ge=1, le=36500)] | None = None
    """The daemon deletes sessions in which nothing has happened for this long. By default, none is deleted."""


class ToolSearchSettings(Struct, frozen=True):
    enabled: Literal["auto", "on", "off"] | bool = "auto"
    """Whether rare tools leave the prompt and are found by search. `auto` does so once they take too much room."""


class ToolSettings(Struct, frozen=True):
    disabled: tuple[str, ...] = ()
    """Toolsets and single tools that the model may not use."""
    tool_search: ToolSearchSettings = ToolSearchSettings()


class Hook(Struct, frozen=True, omit_defaults=True):
    command: str
    """The shell command. It gets the event as JSON on its input."""
    matcher: str = ""
    """A regular expression for the whole of a tool's name. By default, every tool."""
    timeout: Annotated[float, Meta(gt=0, le=600)] = 10
    """How many seconds the command may take."""
    required: bool = False
    """Before a tool call, whether a failure of the command refuses the call."""


class HookSettings(Struct, frozen=True):
    on_session_start: tuple[Hook, ...] = ()
    """Commands to run before a session's first model call."""
    on_session_end: tuple[Hook, ...] = ()
    """Commands to run when you leave a chat, or a task ends."""
    pre_tool_call: tuple[Hook, ...] = ()
    """Commands to run before each tool call. Exit code 2 refuses the call."""
    post_tool_call: tuple[Hook, ...] = ()
    """Commands to run after each tool call."""
    reply: tuple[Hook, ...] = ()
    """Commands to run when the model has answered."""
    card_change: tuple[Hook, ...] = ()
    """Commands to run when a card or a goal is made or moves."""


class PluginSettings(Struct, frozen=True):
    enabled: tuple[str, ...] = ()
    """Plugins from packages to switch on. A file in `plugins/` is on unless it is disabled."""
    disabled: tuple[str, ...] = ()
    """Plugins to switch off."""
    timeout: Annotated[float, Meta(gt=0, le=86_400)] = 120
    """How many seconds a plugin's action may take."""
    event_timeout: Annotated[float, Meta(gt=0, le=600)] = 10
    """How many seconds any other call of a plugin may take."""


class SearchAddresses(Struct, frozen=True):
    searxng: str | None = None
    """The address of your SearXNG server."""
    brave: str | None = None
    """Another address for Brave Search."""
    tavily: str | None = None
    """Another address for Tavily."""
    exa: str | None = None
    """Another address for Exa."""
    firecrawl: str | None = None
    """Another address for Firecrawl, such as your own server."""
    nous: str | None = None
    """Another address for Nous's search."""
    xai: str | None = None
    """Another address for xAI."""


class WebSettings(Struct, frozen=True):
    backend: Literal["ddgs", "searxng", "brave", "tavily", "exa", "firecrawl", "nous", "xai"] = "ddgs"
    """The search service. `ddgs` needs no key."""
    base_urls: SearchAddresses = SearchAddresses()
    xai_model: str = "grok-4.3"
    """The model that searches X, for the backend `xai`."""
    price_usd: Dollars | None = None
    """What a search counts for against the caps, unless the service names its cost."""
    allow_hosts: tuple[str, ...] = ()
    """Private hosts and ranges that the web tools may reach. A call may still need your approval."""


class CloudBrowserSettings(Struct, frozen=True):
    provider: Literal["nous", "browser-use"] | None = None
    """The service to rent a browser from."""
    base_url: str | None = None
    """Another address for that service. It is sent the key or the sign-in."""
    minutes: Annotated[int, Meta(ge=2, le=240)] = 10
    """The length of one rental."""
    price_usd: Dollars = 0.005
    """What a rented minute counts for against the caps."""


class BrowserSettings(Struct, frozen=True):
    executable: str | None = None
    """The browser's program. By default, your Chromium, Chrome or Edge, or else Playwright's own."""
    cdp_url: str | None = None
    """The address of a browser elsewhere, to use in place of a local one."""
    sandbox: bool = True
    """Whether Chromium's own sandbox is used. Switch it off only where it cannot start."""
    logins: Literal["personal", "always", "never"] = "personal"
    """Which runs get the profile's logins. `personal` is those that may read all of personal memory."""
    cloud: CloudBrowserSettings = CloudBrowserSettings()


class ImageSettings(Struct, frozen=True):
    provider: Literal["openai", "fal", "nous"] | None = None
    """The service that makes images. By default, the first that has a key."""
    model: str | None = None
    """The image model. By default, the provider's usual one."""
    base_url: str | None = None
    """Any server that speaks OpenAI's format. It is not sent your OpenAI key."""
    api_key: str | None = None
    """The key for that server."""
    price_usd: Dollars | None = None
    """What one image counts for against the caps."""


class SpeechSettings(Struct, frozen=True):
    provider: str | None = None
    """The engine. `hestia voice setup` chooses and tries one."""
    model: str | None = None
    """The engine's model. For Whisper, a size or a folder."""
    voice: str | None = None
    """The voice, for an engine that speaks."""
    language: Annotated[str, Meta(pattern="^[a-z]{2,3}$")] | None = None
    """The language's code, such as `en`."""
    base_url: str | None = None
    """Another address for a hosted engine."""
    api_key: str | None = None
    """The key for a hosted engine. By default, the provider's usual secret."""
    price_usd: Dollars | None = None
    """What a minute heard, or a thousand characters spoken, counts for against the caps."""


class VoiceSettings(Struct, frozen=True):
    stt: SpeechSettings = SpeechSettings()
    """What turns speech into text."""
    tts: SpeechSettings = SpeechSettings()
    """What turns text into speech."""
    max_seconds: Annotated[int, Meta(ge=1, le=750)] = 600
    """The longest recording."""
    pause_seconds: Annotated[float, Meta(ge=0, le=8)] = 1
    """The silence that ends a recording. With 0, only a key does."""


Scalar = str | int | float | bool


class McpToolSettings(Struct, frozen=True):
    include: tuple[str, ...] = ()
    """The only tools to offer, as names or patterns with `*`. By default, all."""
    exclude: tuple[str, ...] = ()
    """Tools to leave out, as names or patterns with `*`."""


class OAuthSettings(Struct, frozen=True):
    """For a service that does not register apps by itself."""

    client_id: str | None = None
    """The id of the app that you registered."""
    client_secret: str | None = None
    """That app's secret."""
    issuer: str | None = None
    """The only place that gets the id and the secret. The first sign-in sets it."""
    redirect_uri: str | None = None
    """The redirect address that you registered."""
    client_metadata_url: str | None = None
    """The address of a document that describes the app, for a service that takes one."""
    scopes: tuple[str, ...] = ()
    """The scopes to ask for."""


class McpSettings(Struct, frozen=True):
    """`${NAME}` in `args`, `env` and `headers` is filled in only as the server starts."""

    command: str | None = None
    """A local server's program."""
    args: tuple[Scalar, ...] = ()
    """Its arguments."""
    env: dict[str, Scalar] = {}
    """Its variables. Besides these, it gets only ordinary ones such as `PATH`."""
    cwd: str | None = None
    """Where it runs. By default, an empty folder."""
    url: str | None = None
    """A remote server's address."""
    headers: dict[str, Scalar] = {}
    """Sent with every request to that address."""
    transport: Literal["stdio", "http", "sse"] | None = None
    """By default `stdio` for a command, `sse` for an address that ends in `/sse`, and else `http`."""
    auth: str | None = None
    """Accepted from other programs' settings. A server that wants a sign-in says so itself."""
    oauth: OAuthSettings = OAuthSettings()
    enabled: bool = True
    """Whether the server is used."""
    timeout: Annotated[float, Meta(ge=0.1, le=86_400)] = 60
    """How many seconds a call may take."""
    connect_timeout: Annotated[float, Meta(ge=0.1, le=3600)] = 45
    """How many seconds the server's start may take."""
    tools: McpToolSettings = McpToolSettings()


class CalDavSettings(Struct, frozen=True, omit_defaults=True):
    url: str = ""
    """The calendar's own address."""
    user: str = ""
    """The login. Its password is a secret, which `hestia calendars add` stores."""
    addresses: tuple[str, ...] = ()
    """Your mail addresses in its events, besides the login."""
    shared: bool = False
    """Others read it, although its server does not say so."""
    sends_invitations: bool = False
    """Its server mails the guests of an event."""


class AccountSettings(Struct, frozen=True):
    """`hestia accounts add` writes these. The sign-in itself is a secret."""

    kind: Literal["google", "microsoft"] = "google"
    """The provider."""
    address: str = ""
    """The account's mail address."""
    client_id: str = ""
    """The id of the app that you registered with the provider."""
    services: tuple[Literal["mail", "calendar", "contacts"], ...] = ()
    """What the account is used for."""
    signed_in: int = 0
    """When you last signed in, in seconds since 1970. What uses the account starts anew when it changes."""
    tenant: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9.-]*$")] = "common"
    """For Microsoft: the directory's id, if the app is registered for one organization only."""
    base_url: str | None = None
    """One address in place of the provider's sign-in and APIs. It is sent the tokens."""
    imap: str | None = None
    """Another IMAP server, written as `mail.imap` is. It is sent the token."""
    smtp: str | None = None
    """Another SMTP server, in the same way."""


class MailSettings(Struct, frozen=True):
    address: str | None = None
    """Your mail address."""
    name: str | None = None
    """Your name, as recipients see it."""
    username: str | None = None
    """The login, if it is not the address."""
    imap: str | None = None
    """`imaps://HOST[:PORT]` for TLS, `imap://` for STARTTLS, or on loopback alone `imap+plain://`."""
    smtp: str | None = None
    """`smtps://`, `smtp://` or `smtp+plain://`, in the same way. Without it, nothing can be sent."""
    ca_file: str | None = None
    """The certificate to trust in place of the system's. Checking cannot be switched off."""


class ContactSettings(Struct, frozen=True, omit_defaults=True):
    file: str = ""
    """A vCard file."""
    url: str = ""
    """Or a CardDAV server's address."""
    user: str = ""
    """The login there. Its password is a secret, which `hestia contacts add` stores."""
    ignored: bool = False
    """Do not read the address book that comes with a calendar or an account, and has this name."""


class HubSettings(Struct, frozen=True):
    sources: tuple[str, ...] = ("anthropics/skills", "NVIDIA/skills", "openai/skills", "huggingface/skills")
    """The collections that `hestia skills search` looks in."""


class CuratorSettings(Struct, frozen=True):
    enabled: bool = True
    """Whether the daemon runs the curator by itself."""
    interval_days: Annotated[int, Meta(ge=1, le=3650)] = 7
    """The days between its runs."""
    unused_days: Annotated[int, Meta(ge=1, le=3650)] = 60
    """A skill that Hestia made is archived after this many days without a use."""


class ConsolidationSettings(Struct, frozen=True):
    enabled: bool = True
    """Whether the daemon consolidates memory on nights when something has changed."""
    hour: Annotated[int, Meta(ge=0, le=23)] = 3
    """The hour at which it does. If the machine is off then, it catches up later."""
    max_calls: Annotated[int, Meta(ge=1, le=1000)] = 6
    """The most model calls in one night."""


class BackupSettings(Struct, frozen=True):
    every_days: Annotated[int, Meta(ge=0, le=365)] = 1
    """The days between automatic backups. With 0, none is made."""
    folder: str = "backups"
    """Where backups go. A relative path begins at the home."""
    keep: Annotated[int, Meta(ge=1, le=1000)] = 7
    """How many automatic backups are kept."""
    secrets: bool = False
    """Whether automatic backups hold keys, logins and tokens."""
    encrypt: bool = False
    """Whether automatic backups are encrypted, with the secret `HESTIA_BACKUP_PASSPHRASE`."""


class TrashSettings(Struct, frozen=True):
    max_gb: Annotated[float, Meta(gt=0)] = 10
    """Past this, the oldest of what the agent deleted or overwrote goes, a week after you were told."""


class SecretSettings(Struct, frozen=True):
    keyring: bool = True
    """Whether secrets go to the system keyring. With `false`, they go to a file that only you can read."""


class BitwardenSettings(Struct, frozen=True):
    enabled: bool = False
    """Whether the daemon pulls secrets from Bitwarden Secrets Manager."""
    project: str | None = None
    """A project's id. By default, all that the token can read."""
    server_url: str | None = None
    """Bitwarden's address, such as `https://vault.bitwarden.eu`, or your own server's."""
    program: str = "bws"
    """Where `bws` is, if not on the PATH."""


class EgressSettings(Struct, frozen=True):
    enabled: bool = False
    """Whether sandboxed commands reach the network only through the egress proxy."""
    hosts: tuple[str, ...] = ()
    """The hosts and ranges that those commands may reach."""
    keys: tuple[str, ...] = ()
    """Secrets that the proxy fills in, each with its host, as `NAME=host`."""
    ca_file: str | None = None
    """A certificate authority of your own, for the proxy to trust."""
    python: str | None = None
    """A Python that has mitmproxy, in place of the one that `hestia egress install` sets up."""


class ChannelSettings(Struct, frozen=True):
    kind: str | None = None
    """The platform. By default, the channel's own name."""
    enabled: bool = True
    """Whether the daemon connects this channel."""
    token: str | None = None
    """The platform's token, best written as `${NAME}`."""
    url: str | None = None
    """The address of the platform's server."""
    user: str | None = None
    """The account that Hestia logs in as."""
    password: str | None = None
    """That account's password, best written as `${NAME}`."""
    options: dict[str, str] = {}
    """Settings that only this platform has. Its page lists them."""
    owners: tuple[str, ...] = ()
    """Your own ids on the platform."""
    guests: tuple[str, ...] = ()
    """The ids of people who are answered as guests."""
    groups: tuple[str, ...] = ()
    """Chats whose members are answered as guests."""
    private: tuple[str, ...] = ()
    """Groups that you alone read. They are treated as your direct chat."""
    home: str | None = None
    """The chat that results go to. By default, your own chat with Hestia."""
    routes: dict[str, str] = {}
    """The profile for `CHAT/THREAD`, for `CHAT`, or for `*`."""
    pairing: bool = True
    """Whether a stranger is offered a pairing code."""
    guest_rate: Count = 20
    """The most messages a minute from one guest."""
    price_usd: Dollars | None = None
    """What a message, or one segment of an SMS, counts for against the caps."""


class WebhookSettings(Struct, frozen=True):
    prompt: str = ""
    """What to do with a request. What was sent comes after it."""
    secret: str = ""
    """The secret that requests are signed with."""
    profile: str = ""
    """The profile that does the work."""
    deliver: str = ""
    """`inbox`, `CHANNEL` or `CHANNEL:CHAT/THREAD`. By default, your home chat."""
    events: tuple[str, ...] = ()
    """The only events to take. `issues` covers `issues.opened`, and `*` stands for anything."""
    skills: tuple[str, ...] = ()
    """Skills to load for the work."""
    toolsets: tuple[str, ...] | None = None
    """The only toolsets that the work has. By default, the usual ones."""


class GatewaySettings(Struct, frozen=True):
    home: str | None = None
    """Where results go unless a job names a place: a channel, `CHANNEL:CHAT` or `inbox`."""
    quiet_hours: (
        Annotated[str, Meta(pattern=r"^([01]?\d|2[0-3]):[0-5]\d *- *([01]?\d|2[0-3]):[0-5]\d$")] | None
    ) = None
    """When results and requests wait, as in `22:00-07:00`. Plain reminders and urgent jobs still come."""
    fresh_after_hours: Annotated[float, Meta(gt=0, le=10**5)] = 12
    """After this much silence, a message starts a new conversation."""
    file_mb: Annotated[int, Meta(ge=1, le=100)] = 20
    """The largest file that is taken or sent."""


class Settings(Struct, frozen=True, eq=False):
    """Compared by identity: one object stands until the file changes, so it can key a cache."""

    model: ModelSettings = ModelSettings()
    providers: dict[str, ModelSettings] = {}
    """More model servers, by names of your own. Each takes the same keys as `model`."""
    timezone: str | None = None
    """Your time zone, such as `Europe/Paris`. By default, the machine's."""
    encoding: str | None = None
    """The encoding of text that is not Unicode, such as `windows-1250`. Without it, each file's is guessed."""
    workspace: str | None = None
    """The folder in which jobs work. By default, `workspace` in the home. A terminal chat uses its own folder."""
    calendars: tuple[str, ...] = ()
    """iCalendar files, folders of them, and feeds."""
    caldav: dict[str, CalDavSettings] = {}
    """CalDAV calendars, by names of your own. New events go to the first that is private."""
    hidden_calendars: tuple[str, ...] = ()
    """The Google and Microsoft calendars that `hestia calendars remove` left out. Unset it to have them back."""
    vault: VaultSettings = VaultSettings()
    facts: FactSettings = FactSettings()
    learning: LearningSettings = LearningSettings()
    auxiliary: AuxiliarySettings = AuxiliarySettings()
    fallback: tuple[str, ...] = ()
    """Models to go on with, in order, when one fails."""
    prices: tuple[ModelPrice, ...] = ()
    """Prices that you gave with `hestia models price`, in USD per million tokens."""
    budget: BudgetSettings = BudgetSettings()
    compression: CompressionSettings = CompressionSettings()
    context: ContextSettings = ContextSettings()
    sessions: SessionSettings = SessionSettings()
    agent: AgentSettings = AgentSettings()
    approvals: ApprovalSettings = ApprovalSettings()
    tools: ToolSettings = ToolSettings()
    terminal: TerminalSettings = TerminalSettings()
    mcp_servers: dict[str, McpSettings] = {}
    plugins: PluginSettings = PluginSettings()
    hooks: HookSettings = HookSettings()
    web: WebSettings = WebSettings()
    browser: BrowserSettings = BrowserSettings()
    image_gen: ImageSettings = ImageSettings()
    voice: VoiceSettings = VoiceSettings()
    accounts: dict[str, AccountSettings] = {}
    """Google and Microsoft accounts, by names of your own."""
    mail: MailSettings = MailSettings()
    contacts: dict[str, ContactSettings] = {}
    """Where your contacts are kept, by names of your own."""
    secrets: SecretSettings = SecretSettings()
    bitwarden: BitwardenSettings = BitwardenSettings()
    egress: EgressSettings = EgressSettings()
    webhooks: dict[str, WebhookSettings] = {}
    channels: dict[str, ChannelSettings] = {}
    gateway: GatewaySettings = GatewaySettings()
    memory: MemorySettings = MemorySettings()
    hub: HubSettings = HubSettings()
    consolidation: ConsolidationSettings = ConsolidationSettings()
    curator: CuratorSettings = CuratorSettings()
    backup: BackupSettings = BackupSettings()
    trash: TrashSettings = TrashSettings()
    day: DaySettings = DaySettings()
    goals: GoalSettings = GoalSettings()
    kanban: KanbanSettings = KanbanSettings()
    cluster: ClusterSettings = ClusterSettings()
    rooms: RoomSettings = RoomSettings()
    sample: bool = False
    """Set by `hestia demo`, to mark a home that holds its sample data."""
    description: str | None = None
    """What a profile is good at. Unassigned cards go by it."""
    display_name: Annotated[str, Meta(max_length=60)] | None = None
    """Another name by which a profile is called on in a room. The default profile's is Hestia."""
    server: ServerSettings = ServerSettings()
