"""Which chains belong to the family, and what they are called."""

from proteinang.alignment.members.candidates import Member

__all__ = ["Member"]
