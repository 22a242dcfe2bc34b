"""The services that Hermes knows by name, with the variables that it takes their keys from."""

from msgspec import Struct


class Service(Struct, frozen=True):
    address: str
    keys: tuple[str, ...]


SERVICES = {
    "alibaba-coding-plan": Service(
        "https://coding-intl.dashscope.aliyuncs.com/v1", ("ALIBABA_CODING_PLAN_API_KEY", "DASHSCOPE_API_KEY")
    ),
    "arcee": Service("https://api.arcee.ai/api/v1", ("ARCEEAI_API_KEY",)),
    "gmi": Service("https://api.gmi-serving.com/v1", ("GMI_API_KEY",)),
    "huggingface": Service("https://router.huggingface.co/v1", ("HF_TOKEN",)),
    "kilocode": Service("https://api.kilo.ai/api/gateway", ("KILOCODE_API_KEY",)),
    "kimi-coding": Service("https://api.moonshot.ai/v1", ("KIMI_API_KEY", "KIMI_CODING_API_KEY")),
    "kimi-coding-cn": Service("https://api.moonshot.cn/v1", ("KIMI_CN_API_KEY",)),
    "minimax-cn": Service("https://api.minimaxi.com/anthropic", ("MINIMAX_CN_API_KEY",)),
    "nvidia": Service("https://integrate.api.nvidia.com/v1", ("NVIDIA_API_KEY",)),
    "openai-api": Service("https://api.openai.com/v1", ("OPENAI_API_KEY",)),
    "opencode-zen": Service("https://opencode.ai/zen/v1", ("OPENCODE_ZEN_API_KEY",)),
    "tencent-tokenhub": Service("https://tokenhub.tencentmaas.com/v1", ("TOKENHUB_API_KEY",)),
    "xiaomi": Service("https://api.xiaomimimo.com/v1", ("XIAOMI_API_KEY",)),
    "zai": Service("https://api.z.ai/api/paas/v4", ("GLM_API_KEY", "ZAI_API_KEY", "Z_AI_API_KEY")),
}
