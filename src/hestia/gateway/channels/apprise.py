"""Send-only delivery to any one of Apprise's services. The library runs in a child, `apprise_child`."""

import base64
import re

from hestia.core.channels import Abilities, ChannelError, Outbound
from hestia.gateway.channels import Channel
from hestia.gateway.channels.sms_fees import sms_fee
from hestia.lib import child_modules

# Some of the services turn these into notifications, and Apprise helps them to.
_MENTION = re.compile(r"(?<!\w)@(?=[\w&!])|@(?=everyone|here)|<(?=[!#])")
_SMS_GATEWAYS = (
    *("46elks", "atalk", "bulkvs", "clickatell", "clicksend", "cm", "eight00com", "elks", "exotel"),
    *("gupshup", "infobip", "kaleyra", "kavenegar", "klr", "kudosity", "mobilemessage", "mobilemsg"),
    *("msg91", "msgbird", "nexmo", "notifyre", "octopush", "plivo", "ringc", "seven", "sinch", "telesign"),
    *("telnyx", "twilio", "voipms", "vonage"),
)
"""Beside those with `sms` in their scheme."""


class Adapter(Channel):
    can = Abilities(4000, file_bytes=20 * 2**20, titles=True, unfurls=True)

    async def _ask(self, function: str, **arguments: str) -> str:
        child = self.app.children.get(child_modules.APPRISE, self.setup.name, idle_seconds=30)
        fault, text, seconds = await child.ask(f"!{function}", 100, url=self.setup.values["url"], **arguments)
        if fault:
            raise ChannelError(fault, text, seconds)
        return str(text)

    async def check(self) -> str:
        """Only the form of the address can be tried without sending."""
        return await self._ask("service")

    def fee(self, part: Outbound) -> tuple[int, float]:
        scheme = self.setup.values["url"].partition(":")[0].lower()
        return sms_fee(part.title + part.plain) if "sms" in scheme or scheme in _SMS_GATEWAYS else (1, 0)

    async def send(self, part: Outbound) -> str:
        title, text = (_MENTION.sub("\\g<0>\u200b", words) for words in (part.title, part.plain))
        file = (
            {"name": part.file.name, "data": base64.b64encode(part.file.data).decode()} if part.file else {}
        )
        await self._ask("notify", title=title, text=text, **file)
        return part.key
