"""A client of drover's HTTP API. docs/python.md in drover's repository is its manual.

>>> fleet = drover.Client("https://drover.example.com", token)
>>> run = fleet.wait(fleet.submit("Check the disks")["id"])
>>> run["state"], run["output"]
"""

from ._client import Client
from ._errors import DroverError, DroverWarning
from ._types import Batch, Card, Choices, Event, Inbox, Question, Run, StoredFile, Trial, Usage

__all__ = [
    "Batch",
    "Card",
    "Choices",
    "Client",
    "DroverError",
    "DroverWarning",
    "Event",
    "Inbox",
    "Question",
    "Run",
    "StoredFile",
    "Trial",
    "Usage",
]
