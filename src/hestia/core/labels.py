"""Where a text came from and who may read it. Code sets a label from the route; the model never does."""

from typing import Literal

from msgspec import Struct

Source = Literal["owner", "outside"]
Audience = Literal["shared", "readers", "private"]
"""For anyone; for those whom the owner has pointed a run's result at; for the owner alone."""


class Label(Struct, frozen=True):
    source: Source = "owner"
    audience: Audience = "shared"

    @property
    def marked(self) -> bool:
        """Whether someone other than the owner may have written part of the text."""
        return self.source == "outside"

    @property
    def exposed(self) -> bool:
        """Whether outside text could make its reader give private things away."""
        return self.marked and self.audience != "shared"

    def __or__(self, other: "Label") -> "Label":
        """The label of a text made from both: the stricter of each part."""
        if other is OWNER or other == self:
            return self
        return Label(
            "outside" if self.marked or other.marked else "owner",
            max(self.audience, other.audience, key=("shared", "readers", "private").index),
        )


OWNER = Label()
PRIVATE = Label(audience="private")
FOR_READERS = Label(audience="readers")
OUTSIDE = Label(source="outside")
