"""Let colleagues vote in a browser on the wording of error messages. It needs the serve extra."""

from pathlib import Path

import manyarms as ma
from manyarms import dueling

# For each situation: what happened, what to do about it, and an engineer's name for it.
SITUATIONS = {
    "Someone uploads a 40 MB photo, and the limit is 10 MB.": (
        "this photo is larger than 10 MB",
        "Choose a smaller one, or save it at a lower quality",
        "payload too large",
    ),
    "A card is refused at the checkout.": (
        "your bank declined the payment, so nothing was charged",
        "Try another card, or ask your bank",
        "authorisation failed",
    ),
    "The connection drops while a draft is being saved.": (
        "you are offline, so the draft is only on this device",
        "Keep this page open, and it will be saved when you are back",
        "network timeout",
    ),
    "A link to reset a password is opened two days late.": (
        "this link expired after an hour",
        "Ask for a new one below",
        "token expired",
    ),
    "Two people book the last seat at the same moment.": (
        "someone else has just taken this seat",
        "Pick another, or join the waiting list",
        "write conflict",
    ),
    "A search for 'recieve' finds nothing.": (
        "no page has the word 'recieve'",
        "Check its spelling, or use fewer words",
        "empty result set",
    ),
}
STYLES = {
    "technical": "Error: {code}.",
    "apologetic": "We are very sorry, but {cause}. We apologise for the trouble.",
    "helpful": "Sorry, {cause}. {remedy}.",
    "chatty": "Oops! It looks as if {cause}. No worries! {remedy}, and you will be on your way.",
}

if __name__ == "__main__":
    if not Path("wording.db").exists():
        outputs = {
            style: {
                situation: pattern.format(cause=cause, remedy=remedy, code=code)
                for situation, (cause, remedy, code) in SITUATIONS.items()
            }
            for style, pattern in STYLES.items()
        }
        ma.Study.create("wording.db", dueling.Items(outputs)).close()
    ma.serve("wording.db")
